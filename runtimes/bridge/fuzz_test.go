package bridge

import (
	"bytes"
	"errors"
	"strings"
	"testing"

	"github.com/flowfleet/flowfleet/runtimes"
	"github.com/flowfleet/flowfleet/runtimes/process"
)

func FuzzOutput(f *testing.F) {
	f.Add([]byte(`{"delta":{"text":"He"}}` + "\n" + `{"result":{"message":{"content":"Hello"},"stop":"end","usage":{"output":2}}}`))
	f.Add([]byte(`{"result":{"message":{"content":[{"type":"text","text":"a"}],"tool_calls":[{"id":"c","name":"n","args":"{}"}]},"stop":"length"}}`))
	f.Add([]byte(`{"failure":{"code":"rate_limited","message":"a\nb","retry_after_ms":1e300}}`))
	rt, err := New(process.Config{Command: []string{"never-run"}})
	if err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, stdout []byte) {
		x := &exchange{rt: rt, req: &runtimes.Request{Model: "m1"}, emit: func(runtimes.Delta) {}}
		result, err := replay(x, stdout)
		if err != nil {
			if f, ok := errors.AsType[*runtimes.Failure](err); !ok || f.RetryAfter < 0 || strings.ContainsAny(f.Message, "\r\n") {
				t.Fatalf("got %#v", err)
			}
		} else if m := result.Message; x.streamed.String() != m.Content.String() || result.Model == "" ||
			(len(m.ToolCalls) > 0) != (result.Stop == runtimes.StopToolCalls) {
			t.Fatalf("got %+v after the deltas %q", result, &x.streamed)
		}
	})
}

func replay(x *exchange, stdout []byte) (*runtimes.Result, error) {
	for line := range bytes.Lines(stdout) {
		if err := x.read(line); err != nil {
			return nil, err
		}
	}
	return x.judge(process.Exit{})
}
