package codec

import (
	"reflect"
	"testing"
	"time"

	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/internal/check"
	"github.com/flowfleet/flowfleet/runtimes"
)

func TestASparseEventIsWrittenAsAnyOtherValue(t *testing.T) {
	full := flow.Event{
		Time: time.Unix(1, 20).UTC(), Until: time.Unix(3, 0).UTC(), Usage: &runtimes.Usage{Input: 1}, Args: []byte(`{ "a": 1 }`),
		Outcome: flow.EventOutcome{Run: &flow.Outcome{}}, Capabilities: []flow.Capability{{}},
	}
	for _, v := range reflect.ValueOf(&full).Elem().Fields() {
		switch {
		case !v.IsZero():
		case v.Kind() == reflect.String:
			v.SetString("<\"é\xff\n\u2028>")
		case v.CanInt():
			v.SetInt(-7)
		case v.Kind() == reflect.Bool:
			v.SetBool(true)
		default:
			v.Set(reflect.New(v.Type().Elem()))
		}
	}
	for _, event := range []flow.Event{{}, full, {Capabilities: []flow.Capability{}, Outcome: flow.EventOutcome{Call: flow.CallLost}}} {
		for _, encoding := range []Encoding{JSON, Msgpack} {
			want, err := encoding.Marshal(&event)
			check.OK(t, err)
			got, err := AppendSparse(encoding, []byte("before"), &event)
			check.OK(t, err)
			check.Equal(t, "the event", string(got), "before"+string(want))
		}
	}
}
