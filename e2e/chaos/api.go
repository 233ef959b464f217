package main

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// An api is a plain NATS client, written from docs/protocol.md.
type api struct {
	nc *nats.Conn
	js jetstream.JetStream
}

func dial(servers []string) (*api, error) {
	nc, err := nats.Connect(strings.Join(servers, ","), nats.RetryOnFailedConnect(true), nats.MaxReconnects(-1),
		nats.ReconnectWait(100*time.Millisecond), nats.PingInterval(time.Second))
	if err != nil {
		return nil, err
	}
	js, err := jetstream.New(nc)
	return &api{nc, js}, err
}

// A request has the fields of every verb that the campaign uses.
type request struct {
	RunID      string `json:"run_id,omitzero"`
	Input      string `json:"input,omitzero"`
	Session    string `json:"session,omitzero"`
	OnBusy     string `json:"on_busy,omitzero"`
	ApprovalID string `json:"approval_id,omitzero"`
	Allow      *bool  `json:"allow,omitzero"`
	After      uint64 `json:"after,omitzero"`
}

type refusal struct {
	Code      string `json:"code"`
	Message   string `json:"message"`
	Retryable bool   `json:"retryable"`
}

func (r refusal) Error() string { return r.Code + ": " + r.Message }

// An outcome has enough fields to tell two of them apart.
type outcome struct {
	RunID       string  `json:"run_id"`
	Status      string  `json:"status"`
	FinalText   string  `json:"final_text"`
	Attempts    int     `json:"attempts"`
	TotalTokens int     `json:"total_tokens"`
	DurationMS  int     `json:"duration_ms"`
	Error       refusal `json:"error"`
}

func (o outcome) over() bool {
	return o.Status != "queued" && o.Status != "running" && o.Status != "waiting"
}

// call repeats a request until it is answered, or refused for good.
func call[Reply any](ctx context.Context, a *api, verb string, req request) (reply Reply, err error) {
	body, err := json.Marshal(req)
	if err != nil {
		return reply, err
	}
	var msg *nats.Msg
	var refused struct {
		Error refusal `json:"error"`
	}
	err = eventually(ctx, func() (err error) {
		try, cancel := context.WithTimeout(ctx, 3*time.Second)
		defer cancel()
		refused.Error = refusal{}
		if msg, err = a.nc.RequestWithContext(try, "fleet.api.default."+verb, body); err != nil || msg.Header.Get("Nats-Service-Error") == "" {
			return err
		}
		if err := json.Unmarshal(msg.Data, &refused); err != nil || !refused.Error.Retryable {
			return err
		}
		return refused.Error
	})
	switch {
	case err != nil:
	case refused.Error.Code != "":
		err = refused.Error
	default:
		err = json.Unmarshal(msg.Data, &reply)
	}
	if err != nil {
		return reply, fmt.Errorf("%s %s: %w", verb, req.RunID, err)
	}
	return reply, nil
}
