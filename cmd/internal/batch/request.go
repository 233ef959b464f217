package batch

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/flowfleet/flowfleet/bus/codec"
	"github.com/flowfleet/flowfleet/flow"
)

// A job is one line's request, with its run id.
type job struct {
	line    int
	request flow.Request
	// repeats is an earlier line with the same request under the same id, and so the same run, or 0.
	repeats int
}

// A digest stands for a request or an id of any length.
type digest [16]byte

func digestOf(data []byte) digest {
	sum := sha256.Sum256(data)
	return digest(sum[:len(digest{})])
}

// A parser turns records into jobs. What it keeps of each line is the only memory that grows with the file.
type parser struct {
	Options
	// copies counts the lines so far that have each request and no id.
	copies map[digest]int
	// claims has the first line to give each id.
	claims map[digest]claim
}

type claim struct {
	line    int
	content digest
}

func newParser(opts Options) *parser {
	return &parser{Options: opts, copies: map[digest]int{}, claims: map[digest]claim{}}
}

func (p *parser) parse(r record) (*job, error) {
	j := &job{line: r.line}
	switch {
	case r.tooLong:
		return nil, flow.Errorf(flow.CodeTooLarge, "the request is larger than %d MiB", maxRecordBytes>>20)
	case !utf8.Valid(r.text):
		return nil, invalid("this is not UTF-8; save the file as UTF-8")
	case r.text[0] != '{':
		return nil, invalid(`a request is a JSON object, such as {"input": "Hello"}`)
	}
	if err := codec.JSON.UnmarshalStrict(r.text, &j.request); err != nil {
		return nil, err
	}
	if err := cmp.Or(p.fillIn(&j.request), j.request.Validate()); err != nil {
		return nil, err
	}
	return j, p.identify(j)
}

// fillIn gives a request the settings of the command that it does not make itself.
func (p *parser) fillIn(req *flow.Request) error {
	if req.AgentID == "" && req.FlowID == "" {
		req.AgentID, req.FlowID = p.Agent, p.Flow
	}
	req.Session, req.Model = cmp.Or(req.Session, p.Session), cmp.Or(req.Model, p.Model)
	if req.ModelContract != nil && p.Contract != nil {
		return invalid("it has a model_contract and so has the command, but a request can carry only one")
	}
	req.ModelContract = cmp.Or(req.ModelContract, p.Contract)
	return nil
}

// identify derives an id from what the request means, not from how it is spelt or where it stands.
// Identical lines are separate runs: they may be samples of one prompt, or turns of one session.
func (p *parser) identify(j *job) error {
	spelt, err := json.Marshal(&j.request)
	if err != nil {
		return err
	}
	canonical := jsontext.Value(spelt)
	if err := canonical.Canonicalize(jsontext.CanonicalizeRawInts(false)); err != nil { // a seed has 64 bits
		return err
	}
	content := digestOf(canonical)

	if j.request.RunID == "" {
		j.request.RunID = fmt.Sprintf("%s-%x", p.Name, content)
		if p.copies[content]++; p.copies[content] > 1 {
			j.request.RunID += fmt.Sprint("-", p.copies[content])
		}
		return nil
	}
	id := digestOf([]byte(j.request.RunID))
	first, taken := p.claims[id]
	if !taken {
		p.claims[id] = claim{j.line, content}
	} else if first.content != content {
		return flow.Errorf(flow.CodeRunIDConflict, "run_id %q is taken by a different request, on line %d", j.request.RunID, first.line)
	}
	j.repeats = first.line
	return nil
}

// retryID returns the id of a run's nth retry. The digest keeps it apart from the ids that people
// choose, and from the retries of another id that starts the same.
func retryID(runID string, n int) string {
	sum := digestOf([]byte(runID))
	suffix := fmt.Sprintf("-retry%d-%x", n, sum[:8])
	return flow.Clip(runID, flow.MaxRunIDBytes-len(suffix)) + suffix
}

func invalid(message string) error { return flow.Errorf(flow.CodeInvalidRequest, "%s", message) }
