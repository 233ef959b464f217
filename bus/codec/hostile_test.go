package codec

import (
	"encoding/binary"
	"runtime"
	"strings"
	"testing"

	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/internal/check"
)

// queries returns an empty body of every verb but submit and run, which FuzzRequest covers.
func queries() []any {
	return []any{
		new(flow.RunRef), new(flow.AnswerQuery), new(flow.EventsQuery), new(flow.OutcomesQuery), new(flow.ListQuery),
		new(flow.TranscriptQuery), new(flow.AuditQuery), new(flow.ApproveRequest), new(flow.UsageQuery),
		new(flow.FilesQuery), new(flow.DeleteRequest), new(flow.BlobChunk), new(flow.BlobQuery), new(struct{}),
	}
}

// A query that is accepted must mean the same in the other encoding.
func FuzzQuery(f *testing.F) {
	for data := range badMsgpack {
		f.Add([]byte(data))
	}
	f.Add([]byte(`{"run_id": "r", "after": 3}`))
	f.Add([]byte(`{"run_id": "r", "approval_id": "a", "allow": true, "reason": ""}`))
	f.Add([]byte("\x81\xa4data\xc4\x02hi"))
	f.Fuzz(func(t *testing.T, data []byte) {
		for encoding, other := range map[Encoding]Encoding{JSON: Msgpack, Msgpack: JSON} {
			again := queries()
			for i, query := range queries() {
				if encoding.UnmarshalStrict(data, query) != nil {
					continue
				}
				translated, err := other.Marshal(query)
				check.OK(t, err)
				check.OK(t, other.UnmarshalStrict(translated, again[i]))
				check.Equal(t, "the query", again[i], query)
			}
		}
	})
}

func FuzzContentType(f *testing.F) {
	f.Add("application/msgpack; charset=\"")
	f.Add("Application/JSON")
	f.Fuzz(func(t *testing.T, header string) {
		encoding, err := ParseContentType(header)
		if err == nil && encoding == Msgpack {
			check.Contains(t, strings.ToLower(header), "msgpack")
		}
	})
}

func TestDecodingCostsNoMoreThanAMultipleOfTheBody(t *testing.T) {
	const size = 1 << 20
	length := func(code byte, n int) string { return string(binary.BigEndian.AppendUint32([]byte{code}, uint32(n))) }
	for name, c := range map[string]struct {
		encoding   Encoding
		body, want string
	}{
		"deep JSON":        {JSON, `{"output_schema":` + strings.Repeat("[", size), "nests more than 64 deep"},
		"deep MessagePack": {Msgpack, strings.Repeat("\x91", size), "nests more than 64 deep"},
		"a claimed length": {Msgpack, "\x81\xa5input" + length(0xdd, 1<<31-1), "ends in the middle"},
		"empty messages":   {JSON, `{"input":[` + strings.Repeat("{},", size/3) + "{}]}", "more than the limit of 200000"},
		"one-byte parts":   {Msgpack, "\x81\xa5input\x91\x81\xa7content" + length(0xdd, size/4) + strings.Repeat("\x80", size/4), "more than the limit of 200000"},
		"bytes under a long key": {
			Msgpack, "\x81" + length(0xdb, size/2) + strings.Repeat("k", size/2) + length(0xdd, 1000) + strings.Repeat("\x81\xa4data\xc4\x00", 1000),
			"unknown field",
		},
	} {
		body := []byte(c.body)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		err := c.encoding.UnmarshalStrict(body, new(flow.Request))
		runtime.ReadMemStats(&after)
		if err == nil {
			t.Fatalf("%s was accepted", name)
		}
		check.Contains(t, err.Error(), c.want)
		if spent := after.TotalAlloc - before.TotalAlloc; spent > 32*size {
			t.Errorf("%s allocated %d MiB", name, spent>>20)
		}
	}
}
