package codec

import (
	"bytes"
	"flag"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/vmihailenco/msgpack/v5"
	"pgregory.net/rapid"

	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/internal/check"
	"github.com/flowfleet/flowfleet/runtimes"
)

func jsonValues(depth int) *rapid.Generator[any] {
	kinds := []*rapid.Generator[any]{
		rapid.Just[any](nil), rapid.Bool().AsAny(), rapid.String().AsAny(), rapid.Int64().AsAny(), rapid.Float64Range(0.001, 0.999).AsAny(),
	}
	if depth > 0 {
		inner := jsonValues(depth - 1)
		kinds = append(kinds, rapid.SliceOfN(inner, 0, 20).AsAny(), rapid.MapOfN(rapid.String(), inner, 0, 20).AsAny())
	}
	return rapid.OneOf(kinds...)
}

func TestTranslationLosesNothing(t *testing.T) {
	check.OK(t, flag.Set("rapid.seed", "1"))
	rapid.Check(t, func(t *rapid.T) {
		want, err := json.Marshal(jsonValues(3).Draw(t, "value"), json.Deterministic(true))
		check.OK(t, err)
		packed, err := Msgpack.Marshal(jsontext.Value(want))
		check.OK(t, err)

		var byLibrary any
		check.OK(t, msgpack.Unmarshal(packed, &byLibrary))
		got, err := json.Marshal(byLibrary, json.Deterministic(true))
		check.OK(t, err)
		check.Equal(t, "as the library reads it", string(got), string(want))

		got, err = msgpackToJSON(packed)
		check.OK(t, err)
		check.Equal(t, "translated back", string(bytes.TrimSpace(got)), string(want))
	})
}

var badMsgpack = map[string]string{
	"\xdd\xff\xff\xff\xff":              "ends in the middle",
	"\xdf\xff\xff\xff\xff":              "ends in the middle",
	"\xc6\xff\xff\xff\xff":              "ends in the middle",
	"\xdb\xff\xff\xff\xff":              "ends in the middle",
	"\xc9\xff\xff\xff\xff\x01":          "ends in the middle",
	strings.Repeat("\x91", 100):         "nests more than 64 deep",
	"\x80\x80":                          "1 bytes follow",
	"\xc1":                              "c1",
	"\x81\x01\x01":                      "must be a string",
	"\x81\xa5input\xc4\x01a":            `binary or extension value, in "input"`,
	"\x81\xa5input\xa1\xff":             "UTF-8",
	"\x82\xa1a\xc0\xa1a\xc0":            "duplicate",
	"\x81\xa5top_p\xca\x7f\xc0\x00\x00": "not finite",
}

func TestBadMsgpackNamesItsFault(t *testing.T) {
	for data, cause := range badMsgpack {
		err := Msgpack.UnmarshalStrict([]byte(data), new(flow.Request))
		if err == nil {
			t.Fatalf("%q was accepted", data)
		}
		check.Contains(t, err.Error(), "malformed MessagePack", cause)
	}
}

func TestErrorsSpeakOfFieldsAndNotOfGoTypes(t *testing.T) {
	for body, want := range map[string]string{
		`{"input": 7}`:                         "input: must be text or a list of messages",
		`{"input": ["hi"]}`:                    "input[0] must be an object",
		`{"input": [{"content": 7}]}`:          "input[0].content: must be text or a list of parts",
		`{"input": [{"name": "x"}]}`:           `unknown field "input[0].name"`,
		`{"input": [{"content": [{"a": 1}]}]}`: `unknown field "input[0].content[0].a"`,
		`{"metadata": {"n": 1}}`:               "metadata.n must be text",
		`{"max_iterations": 1.5}`:              "max_iterations must be a whole number",
		`{"input": [{"content": [{"data": "data:image/png;base64,AA"}]}]}`: "input[0].content[0].data must be base64, with no data: in front",
		`{"input": [{"content": [{"type": "image"}]}]}`:                    "input[0].content: part 0 is an image, and must have data and no text",
		`{"stop": "x"}`:  "stop must be a list",
		`{"seed": 1e30}`: "seed must be a whole number",
	} {
		err := JSON.UnmarshalStrict([]byte(body), new(flow.Request))
		if err == nil {
			t.Fatalf("%s was accepted", body)
		}
		check.Equal(t, body, err.Error(), want)
	}
}

func TestARequestSavedByAnEditor(t *testing.T) {
	var req flow.Request
	check.OK(t, JSON.UnmarshalStrict([]byte("\ufeff{\r\n\t\"input\": \"hi\",\r\n\t\"session\": null\r\n}\r\n"), &req))
	check.Equal(t, "the request", req, flow.Request{Input: flow.Prompt("hi")})
}

func TestAnImageIsBinaryInMsgpackAndBase64InJSON(t *testing.T) {
	type object = map[string]any
	for encoding, marshal := range map[Encoding]func(any) ([]byte, error){Msgpack: msgpack.Marshal, JSON: func(v any) ([]byte, error) { return json.Marshal(v) }} {
		data, err := marshal(object{"input": []object{{"role": "user", "content": []object{{"type": "image", "media_type": "image/png", "data": []byte{0, 255}}}}}})
		check.OK(t, err)
		var req flow.Request
		check.OK(t, encoding.UnmarshalStrict(data, &req))
		check.OK(t, req.Validate())
		check.Equal(t, "the image", req.Input[0].Content[0].Data, []byte{0, 255})
	}
}

// Whatever is accepted must also come out of the store as the same request.
func FuzzRequest(f *testing.F) {
	for data := range badMsgpack {
		f.Add([]byte(data))
	}
	f.Add([]byte("\x81\xa5input\xa2hi"))
	f.Add([]byte(`{"input": [{"role": "user", "content": [{"type": "text", "text": "a"}]}], "temperature": 0, "seed": 0, "metadata": {"": ""}}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		_ = Unpack(data, new(flow.Run)) // it must only survive
		for _, encoding := range []Encoding{JSON, Msgpack} {
			var req, stored flow.Request
			if encoding.UnmarshalStrict(data, &req) != nil || req.Validate() != nil {
				continue
			}
			packed, err := Pack(req)
			check.OK(t, err)
			check.OK(t, Unpack(packed, &stored))
			check.Equal(t, "the stored request", stored, req)
			check.Equal(t, "it is the same request", stored.Same(&req), true)
		}
	})
}

func TestPackLeavesOutOnlyWhatIsZero(t *testing.T) {
	run := &flow.Run{
		Accepted: time.Unix(1, 2),
		Request: flow.Request{
			Input: flow.Prompt("a"), Timeout: new(flow.Duration(time.Second)), Metadata: map[string]string{"k": ""},
			Sampling: runtimes.Sampling{Temperature: new(0.0)}, Envelope: &flow.Envelope{}, OutputSchema: []byte("{}"),
		},
		Delegates: &flow.Delegates{Agents: map[string]flow.AgentDef{"a": {Budget: flow.Budget{USD: 1}}}},
	}
	data, err := Pack(run)
	check.OK(t, err)
	var got flow.Run
	check.OK(t, Unpack(data, &got))
	check.Equal(t, "the run", &got, run)
	check.Equal(t, "a zero field is stored", bytes.Contains(data, []byte("tenant")), false)
}
