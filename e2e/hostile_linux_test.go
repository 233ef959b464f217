package e2e

import (
	"encoding/binary"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/flowfleet/flowfleet/bus"
	"github.com/flowfleet/flowfleet/bus/codec"
	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/internal/check"
)

func TestHostileBodiesUnderAMemoryCap(t *testing.T) {
	t.Parallel()
	f := newGuardedFleet(t, "")
	shell, err := filepath.Rel(binDir, "/bin/sh")
	check.OK(t, err)
	f.coordinator = f.start(shell, "-c", `ulimit -d 1048576 && exec "$@"`, "sh", filepath.Join(binDir, "coordinator"), "--listen", f.url, "--http", f.http)
	f.coordinator.awaitReady(f.http)
	nc := f.connectAs("acme")
	replies := f.listen(nc, "_INBOX_acme.r")

	const many = 1_000_000
	list := string(binary.BigEndian.AppendUint32([]byte{0xdd}, many/4))
	for encoding, bodies := range map[codec.Encoding][]string{
		codec.JSON: {
			`{"input":` + strings.Repeat("[", many),
			`{"input":"a","output_schema":` + strings.Repeat(`{"not":`, 9000) + "{}" + strings.Repeat("}", 9001),
			`{"input":[` + strings.Repeat("{},", many/4) + "{}]}",
			`{"after":` + strings.Repeat("9", many) + "}",
		},
		codec.Msgpack: {
			"\xdd\xff\xff\xff\xff", "\xdf\xff\xff\xff\xff", "\xc6\xff\xff\xff\xff", "\xc9\xff\xff\xff\xff\x01", "\x81\xa5input\xdb\xff\xff\xff\xff",
			strings.Repeat("\x91", many), strings.Repeat("\xdd\x00\x01\x00\x00", many/5),
			"\x81\xa5input\x91\x81\xa7content" + list + strings.Repeat("\x80", many/4),
		},
	} {
		for _, body := range bodies {
			verbs := []flow.Verb{flow.VerbSubmit, flow.VerbGet}
			if len(body) < 100 {
				verbs = append(verbs, flow.VerbRun, flow.VerbCancel, flow.VerbEvents, flow.VerbOutcomes, flow.VerbList, flow.VerbTranscript)
			}
			for _, verb := range verbs {
				check.OK(t, nc.PublishMsg(&nats.Msg{
					Subject: bus.APISubject("acme", verb), Reply: "_INBOX_acme.r", Header: bus.Header(encoding, flow.Trace{}), Data: []byte(body),
				}))
				if reply := receive(t, "a refusal", replies); !bus.IsRefusal(reply) {
					t.Fatalf("%s accepted %.40q", verb, body)
				}
			}
		}
	}

	_, err = f.clientOf(nc, "acme").Submit(f.ctx, request("a", ""))
	check.OK(t, err)
	f.coordinator.signal(syscall.SIGTERM)
	check.Equal(t, "the exit code", f.coordinator.wait(), 0)
}
