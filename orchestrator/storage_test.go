package orchestrator

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/flowfleet/flowfleet/bus"
	"github.com/flowfleet/flowfleet/bus/client"
	"github.com/flowfleet/flowfleet/bus/embedded"
	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/internal/check"
	"github.com/flowfleet/flowfleet/internal/natstest"
	"github.com/flowfleet/flowfleet/orchestrator/worker"
	"github.com/flowfleet/flowfleet/runtimes"
	"github.com/flowfleet/flowfleet/runtimes/fake"
)

// A storedFleet is a fleet whose store the test can look into.
type storedFleet struct {
	*fleet
	dir    string
	store  *bus.Store
	stream jetstream.Stream
}

func newStoredFleet(t *testing.T, storage flow.Storage, change func(*flow.AgentDef)) *storedFleet {
	t.Helper()
	t.Parallel()
	f := &storedFleet{fleet: &fleet{t: t, ctx: natstest.Context(t)}, dir: t.TempDir()}
	server, err := embedded.Start(embedded.Config{Listen: "127.0.0.1:0", Dir: f.dir, Log: natstest.Log(t)})
	check.OK(t, err)
	t.Cleanup(func() { check.OK(t, server.Close()) })
	f.url = server.URL()
	reg := registry()
	reg.Storage, reg.Agents["helper"] = storage, reg.Agents["main"]
	if agent := reg.Agents["main"]; change != nil {
		change(&agent)
		reg.Agents["main"] = agent
	}
	f.startCoordinator(reg)

	f.nc, err = client.Dial(f.url)
	check.OK(t, err)
	t.Cleanup(f.nc.Close)
	f.Client = f.client(client.Options{})
	conn, err := bus.Connect(f.url, natstest.Log(t))
	check.OK(t, err)
	t.Cleanup(conn.Close)
	f.store, err = bus.OpenStore(f.ctx, conn)
	check.OK(t, err)
	js, err := jetstream.New(f.nc)
	check.OK(t, err)
	f.stream, err = js.Stream(f.ctx, "FLEET")
	check.OK(t, err)
	return f
}

func (f *storedFleet) refused(what string, err error, want flow.Code) {
	f.t.Helper()
	if !flow.HasCode(err, want) {
		f.t.Errorf("%s: got %v, want %s", what, err, want)
	}
}

func (f *storedFleet) refuses(what string, req flow.Request, want flow.Code) {
	f.t.Helper()
	_, err := f.Submit(f.ctx, req)
	f.refused(what, err, want)
}

// until polls, since the store announces nothing of what it removes.
func (f *storedFleet) until(holds func() bool) {
	f.t.Helper()
	for !holds() {
		receive(f.fleet, time.After(20*time.Millisecond))
	}
}

func (f *storedFleet) upload(data string) string {
	f.t.Helper()
	ref, err := f.PutBlob(f.ctx, strings.NewReader(data))
	check.OK(f.t, err)
	return ref
}

func (f *storedFleet) onDisk(text string) (found bool) {
	check.OK(f.t, filepath.WalkDir(f.dir, func(path string, _ fs.DirEntry, _ error) error {
		data, _ := os.ReadFile(path) // a directory has none, and a file may have gone
		found = found || bytes.Contains(data, []byte(text))
		return nil
	}))
	return found
}

func askBlob(refs ...string) flow.Request {
	message := flow.InputMessage{Role: runtimes.RoleUser}
	for _, ref := range refs {
		message.Content = append(message.Content, runtimes.Part{Type: runtimes.PartBlob, Ref: ref})
	}
	return flow.Request{Input: flow.Input{message}}
}

func inSession(session, runID, text string) flow.Request {
	return flow.Request{Input: flow.Prompt(text), RunID: runID, Session: session}
}

func TestUploadsBecomeARunsOwn(t *testing.T) {
	f := newStoredFleet(t, flow.Storage{}, func(agent *flow.AgentDef) { agent.Guardrails = []flow.Guardrail{{Pattern: "hunter2"}} })
	const png = "\x89PNG\r\n\x1a\npixels"
	req := askBlob(f.upload("it is hunter2"), f.upload(png))
	run, err := f.store.Run(f.ctx, "default", f.submit(req).RunID)
	check.OK(t, err)
	check.Equal(t, "the input", run.Request.Input[0].Content, append(runtimes.Text("it is [REDACTED]"), runtimes.Image("image/png", []byte(png))))

	large := bytes.Repeat([]byte{0xff}, 900<<10)
	req = askBlob(f.upload("text"))
	req.RunID, req.Files = "files", []flow.File{{Path: "small", Data: []byte("small")}, {Path: "large", Data: large}}
	f.submit(req)
	check.Equal(t, "the caller's request is unchanged", req.Files[1].Ref, "")
	var back bytes.Buffer
	check.OK(t, f.GetBlob(f.ctx, flow.RefOf(large), &back))
	check.Equal(t, "the upload is whole", bytes.Equal(back.Bytes(), large), true)

	check.OK(t, f.store.ExpireUploads(f.ctx, 0))
	run, err = f.store.Run(f.ctx, "default", "files")
	check.OK(t, err)
	data, err := f.store.Blobs("default", run.Session).Get(f.ctx, run.Request.Files[1].Ref)
	check.OK(t, err)
	check.Equal(t, "the session's copy is whole", bytes.Equal(data, large), true)
	req.Files[1] = flow.File{Path: "large", Ref: flow.RefOf(large)}
	check.Equal(t, "a repeat after its uploads have expired is a duplicate", f.submit(req).Duplicate, true)
	req.Files[1].Ref = f.upload("other")
	f.refuses("the id with another file", req, flow.CodeRunIDConflict)
}

func TestALongConversationIsOneUpload(t *testing.T) {
	f := newStoredFleet(t, flow.Storage{}, nil)
	req := flow.Request{RunID: "long"}
	for i := range 2000 { // too small to be replaced by their refs, and more than a tenant may have uploads
		req.Input = append(req.Input, flow.Prompt(strconv.Itoa(i)+strings.Repeat("\x01", 120))...)
		req.Input[i].Content = append(req.Input[i].Content, runtimes.Text(strings.Repeat("x", 120))...)
	}
	f.submit(req)
	run, err := f.store.Run(f.ctx, "default", "long")
	check.OK(t, err)
	check.Equal(t, "the input", run.Request.Input, req.Input)
	check.Equal(t, "a repeat is a duplicate", f.submit(req).Duplicate, true)

	_, err = f.Delete(f.ctx, flow.DeleteRequest{RunID: "long", Force: true})
	check.OK(t, err)
	f.refused("the upload of a deleted run", f.GetBlob(f.ctx, run.Uploads[0], &bytes.Buffer{}), flow.CodeUnknownBlob)

	small := flow.Request{RunID: "small", InputRef: f.upload(`"hello"`)}
	f.submit(small)
	check.OK(t, f.store.ExpireUploads(f.ctx, 0))
	check.Equal(t, "a repeat after its upload has expired is a duplicate", f.submit(small).Duplicate, true)
	f.refuses("both", flow.Request{Input: flow.Prompt("a"), InputRef: small.InputRef}, flow.CodeInvalidRequest)
	f.refuses("no JSON", flow.Request{InputRef: f.upload("hello")}, flow.CodeInvalidRequest)
	nested := `[{"role":"user","content":[{"type":"blob","ref":"` + f.upload("a") + `"}]}]`
	f.refuses("an upload in an upload", flow.Request{InputRef: f.upload(nested)}, flow.CodeInvalidRequest)
}

func TestAnErasedSessionHasNoNextPage(t *testing.T) {
	f := newStoredFleet(t, flow.Storage{}, nil)
	text := strings.Repeat("x", 600<<10)
	f.submit(flow.Request{Input: slices.Concat(flow.Prompt(text), flow.Prompt(text), flow.Prompt(text)), RunID: "r", Session: "s"})
	f.addWorker(fake.New(fake.Say("ok")), worker.Config{})
	_, err := f.Handle("r").Wait(f.ctx)
	check.OK(t, err)
	sizes := func(between func()) (sizes []int) {
		for message, err := range f.Transcript(f.ctx, flow.TranscriptQuery{Session: "s"}) {
			check.OK(t, err)
			sizes = append(sizes, len(message.Content.String()))
			between()
		}
		return sizes
	}
	check.Equal(t, "the messages", sizes(func() {}), []int{len(text), len(text), len(text), len("ok")})
	check.Equal(t, "those read while it is erased", sizes(func() {
		_, err := f.Delete(f.ctx, flow.DeleteRequest{Session: "s"})
		check.OK(t, err)
	}), []int{len(text)})
}

func TestBadUploadsAreRefused(t *testing.T) {
	f := newStoredFleet(t, flow.Storage{InputBytes: 10, UploadBytes: 20}, nil)
	theirs, err := f.client(client.Options{Tenant: "acme"}).PutBlob(f.ctx, strings.NewReader("theirs"))
	check.OK(t, err)
	f.refuses("another tenant's upload", askBlob(theirs), flow.CodeUnknownBlob)
	f.refused("reading it", f.GetBlob(f.ctx, theirs, &bytes.Buffer{}), flow.CodeUnknownBlob)
	f.refuses("a wildcard", askBlob("*"), flow.CodeInvalidRequest)
	f.refuses("bytes that are no text", askBlob(f.upload("\xff")), flow.CodeInvalidRequest)
	f.refuses("only white space", askBlob(f.upload(" ")), flow.CodeInvalidRequest)
	six := f.upload("sixsix")
	f.refuses("too much input", askBlob(six, six), flow.CodeTooLarge)

	_, err = f.PutBlob(f.ctx, strings.NewReader(strings.Repeat("x", 21)))
	f.refused("more than the quota", err, flow.CodeTooLarge)
	_, err = f.PutBlob(f.ctx, strings.NewReader(strings.Repeat("x", 13)))
	f.refused("more than is left of it", err, flow.CodeQueueFull)
	f.submit(askBlob(six))
	f.upload(strings.Repeat("x", 13))

	raw := func(verb flow.Verb, body string) error {
		msg, err := f.nc.RequestWithContext(f.ctx, bus.APISubject("default", verb), []byte(body))
		check.OK(t, err)
		var refusal flow.Refusal
		if check.OK(t, json.Unmarshal(msg.Data, &refusal)); refusal.Error == nil {
			return nil
		}
		return refusal.Error
	}
	abc := flow.RefOf([]byte("abc"))
	f.refused("a short chunk", raw(flow.VerbBlobPut, `{"ref":"`+abc+`","data":"eA=="}`), flow.CodeInvalidRequest)
	f.refused("a stray offset", raw(flow.VerbBlobPut, `{"ref":"`+abc+`","offset":1,"data":"eHg="}`), flow.CodeInvalidRequest)
	f.refused("a huge blob", raw(flow.VerbBlobPut, `{"ref":"`+abc+`000000000"}`), flow.CodeTooLarge)
	check.OK(t, raw(flow.VerbBlobPut, `{"ref":"`+abc+`","data":"eHh4"}`))
	f.refuses("chunks that are not what the ref says", askBlob(abc), flow.CodeInvalidRequest)
	f.refused("deep nesting", raw(flow.VerbSubmit, `{"input":"x","output_schema":`+strings.Repeat(`{"not":`, 64)+`{}`+strings.Repeat(`}`, 65)), flow.CodeTooLarge)
	check.OK(t, raw(flow.VerbSubmit, `{"input":"`+strings.Repeat("[", 100)+`"}`))
}

// delegating gives its prompt to the helper, which answers as echo does.
var delegating = runtimes.Func(func(ctx context.Context, req *runtimes.Request, emit func(runtimes.Delta)) (*runtimes.Result, error) {
	last := req.Messages[len(req.Messages)-1]
	if task, ok := strings.CutPrefix(last.Content.String(), "delegate "); ok && last.Role == runtimes.RoleUser {
		return fake.New(fake.Call("subagent", `{"agent":"helper","task":`+strconv.Quote(task)+`}`)).Stream(ctx, req, emit)
	}
	return echo(ctx, req, emit)
})

func withHelper(agent *flow.AgentDef) { agent.Subagents = []string{"helper"} }

func TestAFullQueueRefusesOnlyNewRuns(t *testing.T) {
	f := newStoredFleet(t, flow.Storage{QueueDepth: 2}, withHelper)
	first, second := f.submit(inSession("", "first", "delegate this")), f.submit(ask("second"))
	f.until(func() bool { // a queue's count can lag a moment behind the store
		capacity, err := f.Capacity(f.ctx)
		check.OK(t, err)
		return slices.ContainsFunc(capacity.Backlog, func(b flow.Backlog) bool { return b.Queued == 2 })
	})
	_, err := f.Submit(f.ctx, ask("third"))
	check.Equal(t, "the refusal is retryable", flow.AsError(err, "").Retryable, true)
	f.refused("a third run", err, flow.CodeQueueFull)
	check.Equal(t, "a repeat is a duplicate", f.submit(inSession("", "first", "delegate this")).Duplicate, true)
	_, err = f.client(client.Options{Tenant: "acme"}).Submit(f.ctx, ask("theirs"))
	check.OK(t, err)

	f.addWorker(delegating, worker.Config{})
	check.Equal(t, "the subagent ran", f.wait(first).ToolTimeline[0].Success, true)
	f.wait(second)
	for range 5 { // more than the limit, and sooner than a survey
		f.run(ask("more"))
	}
}

func TestANearlyFullStoreFinishesWhatItAccepted(t *testing.T) {
	f := newStoredFleet(t, flow.Storage{}, nil)
	const limit, size = 1 << 20, 32 << 10
	f.stopCoordinator()
	js, err := jetstream.New(f.nc)
	check.OK(t, err)
	cfg := f.stream.CachedInfo().Config
	cfg.MaxBytes = limit
	_, err = js.UpdateStream(f.ctx, cfg)
	check.OK(t, err)
	f.startCoordinator(registry())

	var accepted []*client.FlowHandle
	for err == nil {
		var handle *client.FlowHandle
		if handle, err = f.Submit(f.ctx, ask(strings.Repeat("x", size))); err == nil {
			accepted = append(accepted, handle)
		}
	}
	f.refused("a run", err, flow.CodeQueueFull)
	check.Contains(t, err.Error(), "max_bytes")
	_, err = f.PutBlob(f.ctx, strings.NewReader(strings.Repeat("x", 4*size)))
	f.refused("an upload", err, flow.CodeQueueFull)
	check.Equal(t, "the room was used", len(accepted) > limit/size/3, true)

	f.addWorker(runtimes.Func(func(ctx context.Context, req *runtimes.Request, emit func(runtimes.Delta)) (*runtimes.Result, error) {
		return fake.New(fake.Say("ok")).Stream(ctx, req, emit)
	}), worker.Config{})
	for _, handle := range accepted {
		check.Equal(t, "status", f.wait(handle).Status, flow.StatusCompleted)
		_, err := f.Delete(f.ctx, flow.DeleteRequest{RunID: handle.RunID})
		check.OK(t, err)
	}
	f.until(func() bool {
		_, err := f.Submit(f.ctx, ask(strings.Repeat("x", size)))
		return err == nil
	})
}

func TestDeleteLeavesNothingOfASession(t *testing.T) {
	f := newStoredFleet(t, flow.Storage{}, func(agent *flow.AgentDef) {
		withHelper(agent)
		agent.Guardrails = []flow.Guardrail{{Pattern: "s.cret-upload"}} // so that only the upload itself has it
	})
	f.addWorker(delegating, worker.Config{})
	f.run(inSession("other", "kept", "bystander"))
	f.run(inSession("chat", "one", "delegate secret-task"))
	uploaded := askBlob(f.upload("secret-upload"))
	uploaded.Session = "chat"
	f.run(uploaded)
	f.refuses("an id of another session, which leaves an entry in this one's inbox", inSession("chat", "kept", "x"), flow.CodeRunIDConflict)
	_, err := f.store.Blobs("default", "chat").Put(f.ctx, []byte("secret-blob"))
	check.OK(t, err)

	_, err = f.client(client.Options{Tenant: "acme"}).Delete(f.ctx, flow.DeleteRequest{Session: "chat"})
	f.refused("another tenant's delete", err, flow.CodeUnknownSession)
	check.Equal(t, "on disk before", f.onDisk("secret-"), true)
	for _, req := range []flow.DeleteRequest{{RunID: "one"}, {Session: "chat"}} {
		deletion, err := f.Delete(f.ctx, req)
		check.OK(t, err)
		check.Equal(t, "the reply", *deletion, flow.Deletion{Session: "chat"})
	}
	check.Equal(t, "on disk after", f.onDisk("secret-"), false)
	list, err := f.List(f.ctx, flow.ListQuery{})
	check.OK(t, err)
	feed, err := f.Outcomes(f.ctx, 0)
	check.OK(t, err)
	check.Equal(t, "runs and outcomes", []int{len(list.Runs), len(feed.Outcomes)}, []int{1, 1})
	check.Equal(t, "the other session goes on", f.run(inSession("other", "", "too")).FinalText, "bystander too")
	check.Equal(t, "the name and the id start afresh", f.run(inSession("chat", "one", "again")).FinalText, "again")
}

func TestDeleteCancelsOnlyByForce(t *testing.T) {
	f, model := newStoredFleet(t, flow.Storage{}, nil), newGated()
	f.addWorker(model, worker.Config{})
	outcomes := f.subscribe(bus.OutcomeSubject("default", "*"))
	f.submit(inSession("chat", "running", "a"))
	f.submit(inSession("chat", "queued", "b"))
	receive(f.fleet, model.arrived)
	_, err := f.Delete(f.ctx, flow.DeleteRequest{Session: "chat"})
	f.refused("without force", err, flow.CodeSessionConflict)

	_, err = f.Delete(f.ctx, flow.DeleteRequest{Session: "chat", Force: true})
	check.OK(t, err)
	for _, id := range []string{"running", "queued"} {
		check.Contains(t, string(receive(f.fleet, outcomes).Data), `"cancelled"`)
		_, err := f.Get(f.ctx, id)
		f.refused(id, err, flow.CodeUnknownRun)
	}
	model.pass <- struct{}{}
	check.Equal(t, "a cancelled id starts afresh", f.run(inSession("chat", "queued", "c")).FinalText, "c")
}

func TestASubmitThatRacesWithADeleteIsNotLost(t *testing.T) {
	f := newStoredFleet(t, flow.Storage{}, nil)
	f.addWorker(echo, worker.Config{})
	for i := range 10 {
		session := strconv.Itoa(i)
		f.run(inSession(session, "", "old"))
		deleted := make(chan error)
		go func() {
			_, err := f.Delete(f.ctx, flow.DeleteRequest{Session: session})
			deleted <- err
		}()
		for range i { // to meet the delete at another of its steps
			check.OK(t, f.nc.Flush())
		}
		outcome, err := f.run(inSession(session, "", "new")), receive(f.fleet, deleted)
		_, lookup := f.Get(f.ctx, outcome.RunID)
		switch erased := flow.HasCode(lookup, flow.CodeUnknownRun); {
		case flow.HasCode(err, flow.CodeSessionConflict), erased: // the run came first
			check.Equal(t, "the answer", outcome.FinalText, "old new")
		default:
			check.OK(t, errors.Join(err, lookup))
			check.Equal(t, "the answer", outcome.FinalText, "new")
		}
	}
}

func TestRetentionKeepsALiveSessionWhole(t *testing.T) {
	f, model := newStoredFleet(t, flow.Storage{Retention: time.Second}, nil), newGated()
	f.addWorker(model, worker.Config{})
	f.submit(inSession("chat", "first", "a"))
	f.submit(inSession("chat", "live", "b"))
	model.pass <- struct{}{}
	f.until(func() bool {
		_, err := f.Get(f.ctx, "first")
		return flow.HasCode(err, flow.CodeUnknownRun)
	})
	outcomes := f.subscribe(bus.OutcomeSubject("default", "last"))
	f.submit(inSession("chat", "last", "c"))
	model.pass <- struct{}{}
	model.pass <- struct{}{}
	check.Contains(t, string(receive(f.fleet, outcomes).Data), `"a b c"`)
	f.until(func() bool {
		info, err := f.stream.Info(f.ctx, jetstream.WithSubjectFilter("_fleet.usage.>")) // which outlives its runs
		check.OK(t, err)
		return info.State.NumSubjects == uint64(len(info.State.Subjects))
	})
}
