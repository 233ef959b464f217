package harness

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/flow/journal"
	"github.com/flowfleet/flowfleet/harness/gate"
	"github.com/flowfleet/flowfleet/harness/guard"
	"github.com/flowfleet/flowfleet/harness/tools"
)

// A result of more than inlineBytes is stored apart, and the model gets an excerpt.
const inlineBytes, leastInlineBytes, excerptBytes = 64 << 10, 2 << 10, 16 << 10

const pagerName = "read_result"

// Blobs holds a session's large values where every worker can read them. It is safe for concurrent use.
type Blobs interface {
	Put(ctx context.Context, data []byte) (ref string, err error)
	Get(ctx context.Context, ref string) ([]byte, error)
}

// maxResultBytes keeps one result to a quarter of the window.
func (r *Run) maxResultBytes() int {
	if r.state.Reply == nil || r.state.Reply.Window == 0 {
		return inlineBytes
	}
	return min(max(r.room(r.state.Reply.Window)*gate.BytesPerToken/4, leastInlineBytes), inlineBytes)
}

// admit makes a result fit to be stored and shown: screened, and of bounded size.
func (r *Run) admit(ctx context.Context, end *journal.ToolEnd, maxBytes int) {
	// In a result that is JSON, an escape could hide a match from the plain check.
	for _, check := range []func(flow.Surface, string) guard.Verdict{r.guard.CheckJSON, r.guard.Check} {
		verdict := check(flow.SurfaceToolResult, end.Text)
		if verdict.Masked || verdict.Blocked {
			end.Text, end.Finding = verdict.Text, &journal.Finding{Surface: flow.SurfaceToolResult, CallID: end.ID, Reason: verdict.Reason, Blocked: verdict.Blocked}
		}
		if verdict.Blocked {
			end.Text, end.Images, end.Failed = "the tool ran, but a guardrail blocked its result: "+verdict.Reason, nil, true
			break
		}
	}
	if len(end.Text) <= maxBytes {
		return
	}
	ref, err := r.deps.Blobs.Put(context.WithoutCancel(ctx), []byte(end.Text))
	// The notice comes first, where it outlasts a compaction that cuts the excerpt further.
	notice := fmt.Sprintf("[%s ref %s has all %d bytes of this excerpt]\n", pagerName, ref, len(end.Text))
	if err != nil {
		r.deps.Log.Error("a large result could not be stored", "error", err)
		notice = fmt.Sprintf("[only this excerpt of %d bytes could be stored]\n", len(end.Text))
	}
	end.Ref, end.Text = ref, notice+flow.Abridge(end.Text, min(maxBytes, excerptBytes)-len(notice), "\n[… left out …]\n")
}

// tools returns the run's tools, which include the pager from the first excerpt on.
func (r *Run) tools() *tools.Set {
	if r.state.Conversation.Excerpts && r.pager == nil {
		r.pager = &pager{blobs: r.deps.Blobs}
		tool := tools.Func(pagerName, "Read a page of a tool result that was too large to be shown whole.", r.pager.read)
		tool.Claim = tools.Shared
		r.deps.Tools, _ = r.deps.Tools.With(tool) // its name and schema are fixed, and valid
	}
	if r.pager != nil {
		r.pager.resize(r.maxResultBytes())
	}
	return r.deps.Tools
}

// A pager serves large results. It keeps the last one that it read, since the next page is likely next.
type pager struct {
	blobs Blobs

	mu        sync.Mutex
	pageBytes int
	ref, text string
}

type pageArgs struct {
	Ref    string `json:"ref" jsonschema:"as the excerpt gives it"`
	Offset int    `json:"offset,omitzero" jsonschema:"the first byte to read, counting from 0"`
}

func (p *pager) resize(maxResultBytes int) {
	const noticeBytes = 128
	p.mu.Lock()
	defer p.mu.Unlock()
	p.pageBytes = maxResultBytes - noticeBytes
}

func (p *pager) read(ctx context.Context, _ tools.Call, args pageArgs) (string, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.ref != args.Ref {
		data, err := p.blobs.Get(ctx, args.Ref)
		if err != nil {
			return "", errors.New("there is no result with that ref")
		}
		p.ref, p.text = args.Ref, string(data)
	}
	if args.Offset < 0 || args.Offset >= len(p.text) {
		return "", fmt.Errorf("the offset must be below %d", len(p.text))
	}
	start := len(flow.Clip(p.text, args.Offset))
	page := flow.Clip(p.text[start:], p.pageBytes)
	if next := start + len(page); next < len(p.text) {
		return fmt.Sprintf("%s\n[the result goes on: read again with offset %d]", page, next), nil
	}
	return page, nil
}
