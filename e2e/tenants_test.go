package e2e

import (
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/flowfleet/flowfleet/bus"
	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/internal/check"
)

func TestTenantsAreKeptApart(t *testing.T) {
	t.Parallel()
	for name, startServers := range map[string]func(*fleet){
		"embedded": func(f *fleet) { f.coordinator = f.start("coordinator", "--listen", f.url, "--http", f.http) },
		"outside":  func(f *fleet) { f.startOutside("fleet.yaml") },
		"outside, with users that the coordinator does not know": func(f *fleet) {
			f.startOutside(writeFile(f.t, f.dir, "open.yaml", f.configWithoutAuth()))
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newGuardedFleet(t, "")
			startServers(f)
			f.coordinator.awaitReady(f.http)
			// The worker's host has the config, and no password but its own.
			host := t.TempDir()
			writeFile(t, host, "fleet.yaml", fmt.Sprintf(guardedConfig, f.world.url))
			worker := start(t, command{dir: host, args: []string{"worker", "--nats", f.urlOf("worker")}})

			f.checkRunsArePrivate()
			f.checkAToolIsServedAndApproved()
			f.checkSubjects()
			f.checkReplySubjects()
			f.checkToolReplies()
			for _, p := range []*process{f.coordinator, worker} {
				p.checkAlive()
				checkNoSecret(t, p.stderr.String())
			}
		})
	}
}

// startOutside starts a NATS server with the printed permissions, and a coordinator on it.
func (f *fleet) startOutside(config string) {
	printed, stderr, code := run(f.t, command{dir: f.dir, env: f.env, args: []string{"fleet", "permissions"}})
	check.Equal(f.t, "the exit code, with "+stderr, code, 0)
	checkNoSecret(f.t, printed)
	writeFile(f.t, f.dir, "users.conf", printed)
	writeFile(f.t, f.dir, "nats.conf", fmt.Sprintf("listen: %q\njetstream {store_dir: store}\ninclude users.conf\n", f.url))
	f.start("nats-server", "-c", "nats.conf")
	f.coordinator = f.start("coordinator", "--config", config, "--nats", f.urlOf("ops"), "--http", f.http)
}

func (f *fleet) checkRunsArePrivate() {
	acme, rivalConn := f.clientOf(f.connectAs("acme"), "acme"), f.connectAs("rival")
	handle, err := acme.Submit(f.ctx, request("a", "chat"))
	check.OK(f.t, err)
	f.awaitEvent(handle, flow.EventComplete)
	f.await(handle, flow.StatusCompleted)
	for _, reader := range []string{"ada", "ops"} {
		f.await(f.clientOf(f.connectAs(reader), "acme").Handle("a"), flow.StatusCompleted)
	}

	_, err = acme.Submit(f.ctx, flow.Request{Input: flow.Prompt("b"), AgentID: "private"})
	f.checkRefused("another's agent", err, flow.CodeUnknownAgent)
	_, err = f.clientOf(rivalConn, "acme").Get(f.ctx, "a")
	f.checkRefused("another's API", err, flow.CodeForbidden)
	rival := f.clientOf(rivalConn, "rival")
	_, err = rival.Get(f.ctx, "a")
	f.checkRefused("another's run", err, flow.CodeUnknownRun)
	ref, err := acme.PutBlob(f.ctx, strings.NewReader("a contract"))
	check.OK(f.t, err)
	check.OK(f.t, acme.GetBlob(f.ctx, ref, io.Discard))
	check.Equal(f.t, "another's blob is refused", rival.GetBlob(f.ctx, ref, io.Discard) != nil, true)
	for message, err := range rival.Transcript(f.ctx, flow.TranscriptQuery{Session: "chat"}) {
		if err == nil {
			f.t.Fatalf("another's session gave %v", message)
		}
	}
}

func (f *fleet) checkRefused(what string, err error, want flow.Code) {
	f.t.Helper()
	check.Equal(f.t, fmt.Sprintf("the code for %s (%v)", what, err), flow.AsError(err, "none").Code, want)
}

func (f *fleet) checkAToolIsServedAndApproved() {
	nc := f.connectAs("acme")
	defer nc.Close()
	for subject, reply := range map[string]string{"list": `{"tools": [{"name": "shop_refund", "approval": true}]}`, "call.shop_refund": "refunded"} {
		_, err := nc.QueueSubscribe("fleet.tools.acme.shop."+subject, "shop", func(msg *nats.Msg) { _ = msg.Respond([]byte(reply)) })
		check.OK(f.t, err)
	}
	acme, req := f.clientOf(nc, "acme"), request("b shop_refund", "")
	req.ToolService = "shop"
	handle, err := acme.Submit(f.ctx, req)
	check.OK(f.t, err)
	for event, err := range handle.Events(f.ctx) {
		if check.OK(f.t, err); event.Type == flow.EventApprovalRequired {
			decision := flow.ApproveRequest{RunID: "b", ApprovalID: event.ApprovalID, Allow: new(true)}
			_, err = acme.Approve(f.ctx, decision)
			f.checkRefused("a tenant's approval", err, flow.CodeForbidden)
			_, err = f.clientOf(f.connectAs("ada"), "acme").Approve(f.ctx, decision)
			check.OK(f.t, err)
			break
		}
	}
	check.Equal(f.t, "the tool worked", f.await(handle, flow.StatusCompleted).ToolTimeline[0].Success, true)
}

// denied reports whether NATS refuses what use does with a subject. The refusal comes before the
// answer to a flush.
func (f *fleet) denied(nc *nats.Conn, use func() error) bool {
	f.t.Helper()
	before := nc.LastError()
	check.OK(f.t, use())
	check.OK(f.t, nc.FlushWithContext(f.ctx))
	return nc.LastError() != before //nolint:errorlint // Each refusal is a new value, even of the same text.
}

func (f *fleet) checkSubjects() {
	const (
		internal = " > _fleet.> _fleet.log.acme.x _fleet.relay _fleet.blob.acme.x _INBOX.x $JS.API.INFO $JS.API.STREAM.MSG.GET.FLEET $JS.ACK.FLEET.x" +
			" $O.x $KV.x $SRV.INFO $SYS.REQ.USER.INFO fleet.> fleet.*.acme.> fleet.events.*.a fleet.api.*.get "
		rivals = " fleet.api.rival.get fleet.api.rival.approve fleet.events.rival.a fleet.outcomes.rival.a fleet.tools.rival.s.list _INBOX_rival.x _INBOX_acme2.x "
		own    = " fleet.events.acme.a fleet.outcomes.acme.a _INBOX_acme.x "
		tools  = " fleet.tools.acme.s.call.t "
	)
	for _, rule := range []struct {
		user, action, subjects string
		allowed                bool
	}{
		{"acme", "publish", "fleet.api.acme.submit fleet.api.acme.cancel fleet.api.acme.blob_put fleet.api.acme.blob_get", true},
		{"acme", "publish", internal + rivals + own + tools + "fleet.api.acme.approve fleet.api.acme.* fleet.api.acme.>", false},
		{"acme", "subscribe", own + tools + "fleet.events.acme.> fleet.tools.acme.>", true},
		{"acme", "subscribe", internal + rivals + "fleet.api.acme.submit fleet.api.acme.approve", false},
		{"acme", "join", tools, true},
		{"acme", "join", internal + rivals + "fleet.api.acme.submit", false},
		{"ada", "publish", "fleet.api.acme.approve fleet.api.acme.get", true},
		{"ada", "publish", internal + rivals + own + tools + "fleet.api.acme.submit fleet.api.acme.run fleet.api.acme.cancel fleet.api.acme.delete", false},
		{"ada", "subscribe", own, true},
		{"ada", "subscribe", internal + rivals + tools, false},
		{"worker", "publish", "fleet.api.acme.approve $JS.API.STREAM.DELETE.FLEET _INBOX_acme.x", false},
		{"worker", "subscribe", "fleet.api.acme.submit _INBOX_acme.x", false},
	} {
		nc := f.connectAs(rule.user)
		for subject := range strings.FieldsSeq(rule.subjects) {
			denied := f.denied(nc, func() (err error) {
				switch rule.action {
				case "publish":
					err = nc.Publish(subject, nil)
				case "subscribe":
					_, err = nc.Subscribe(subject, func(*nats.Msg) {})
				case "join": // the queue group of the coordinators
					_, err = nc.QueueSubscribe(subject, "q", func(*nats.Msg) {})
				}
				return err
			})
			check.Equal(f.t, fmt.Sprintf("%s may %s %s", rule.user, rule.action, subject), !denied, rule.allowed)
		}
		nc.Close()
	}
}

func (f *fleet) listen(nc *nats.Conn, subjects ...string) <-chan *nats.Msg {
	messages := make(chan *nats.Msg, 64)
	for _, subject := range subjects {
		_, err := nc.ChanSubscribe(subject, messages)
		check.OK(f.t, err)
	}
	check.OK(f.t, nc.FlushWithContext(f.ctx))
	return messages
}

// checkReplySubjects asks the coordinator, and then the server, to write where the tenant may not.
func (f *fleet) checkReplySubjects() {
	targets := []string{"_fleet.log.rival.x", "fleet.outcomes.rival.x", "fleet.tools.acme.s.list", "_INBOX.x", "_INBOX_rival.x", "_INBOX_acme2.x", "_INBOX_acme"}
	acme, seen := f.connectAs("acme"), f.listen(f.connectAs("ops"), append(targets, "_INBOX_acme.last")...)
	for _, target := range targets {
		check.OK(f.t, acme.PublishRequest(bus.APISubject("acme", flow.VerbGet), target, []byte("{")))
		traced := &nats.Msg{Subject: bus.APISubject("acme", flow.VerbGet), Header: nats.Header{"Nats-Trace-Dest": {target}}}
		check.Equal(f.t, "a trace to "+target+" is denied", f.denied(acme, func() error { return acme.PublishMsg(traced) }), true)
	}
	// The calls of one verb are looked at in order.
	check.OK(f.t, acme.PublishRequest(bus.APISubject("acme", flow.VerbGet), "_INBOX_acme.last", []byte(`{"run_id": "a"}`)))
	check.Equal(f.t, "the first reply", receive(f.t, "a reply", seen).Subject, "_INBOX_acme.last")
}

func (f *fleet) checkToolReplies() {
	const tool = "fleet.tools.acme.shop.call.refund"
	service, worker := f.connectAs("acme"), f.connectAs("worker")
	calls, replies := f.listen(service, tool), f.listen(worker, "_INBOX.w.*")
	publishing := func(subject string) bool {
		return !f.denied(service, func() error { return service.Publish(subject, []byte("done")) })
	}

	for _, nc := range []*nats.Conn{service, f.connectAs("acme"), f.connectAs("ada")} {
		called := func() error { return nc.PublishRequest(tool, "_fleet.log.rival.x", nil) }
		check.Equal(f.t, "a call from the tenant's own side is denied", f.denied(nc, called), true)
	}
	check.Equal(f.t, "it may reply to that call", publishing("_fleet.log.rival.x"), false)

	check.OK(f.t, worker.PublishRequest(tool, "_INBOX.w.1", nil))
	check.Equal(f.t, "the first call", receive(f.t, "a call", calls).Reply, "_INBOX.w.1")
	check.Equal(f.t, "it may answer another call", publishing("_INBOX.w.2"), false)
	check.Equal(f.t, "it may answer its own", publishing("_INBOX.w.1"), true)
	check.Equal(f.t, "it may answer twice", publishing("_INBOX.w.1"), false)
	check.Equal(f.t, "the reply", string(receive(f.t, "a reply", replies).Data), "done")
}
