package bus

import (
	"errors"
	"net/http"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// EmbeddedServerName is the name of a NATS server that runs inside a coordinator. That coordinator
// commits for the whole fleet, because groups that each worker forms alone shrink as workers are added.
const EmbeddedServerName = "flowfleet-embedded"

// Relay makes this store's committer serve the other processes, which send it their writes if the
// server is named [EmbeddedServerName]. It answers just as JetStream would.
func (s *Store) Relay() error {
	s.relaying.Store(true)
	sub, err := s.conn.nc.Subscribe(relayPrefix+">", func(msg *nats.Msg) {
		write := nats.Msg{Subject: strings.TrimPrefix(msg.Subject, relayPrefix), Header: msg.Header, Data: msg.Data}
		s.committer.submit(write, func(seq uint64, err error) {
			answer := ack{Seq: seq}
			if err != nil && !errors.As(err, &answer.Error) {
				answer.Error = &jetstream.APIError{Code: http.StatusServiceUnavailable, Description: err.Error()}
			}
			data, _ := json.Marshal(answer, json.OmitZeroStructFields(true))
			_ = msg.Respond(data) // a writer that hears nothing sends again
		})
	})
	if err != nil {
		return err
	}
	// The handler only queues, and a write that was dropped would cost its run a timeout.
	return sub.SetPendingLimits(-1, -1)
}
