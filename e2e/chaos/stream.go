package main

import (
	"bytes"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/vmihailenco/msgpack/v5"
)

// An entry is an append to a session's journal. These types repeat the stored format on purpose.
type entry struct {
	Run     string   `json:"run"`
	Holder  string   `json:"holder"`
	Records []record `json:"records"`
}

type record struct {
	At    time.Time `json:"at"`
	Claim *struct {
		Worker string `json:"worker"`
	} `json:"claim"`
	CallEnd *struct {
		Result *struct {
			Message struct {
				Content []struct {
					Text string `json:"text"`
				} `json:"content"`
			} `json:"message"`
		} `json:"result"`
	} `json:"call_end"`
	ToolStart *struct {
		ID    string `json:"id"`
		Child string `json:"child"`
	} `json:"tool_start"`
	ToolEnd *struct {
		ID      string `json:"id"`
		Failed  bool   `json:"failed"`
		Unknown bool   `json:"unknown"`
	} `json:"tool_end"`
	End *struct{} `json:"end"`
}

// A trail is what the stream holds about one run.
type trail struct {
	// stored counts the copies of its request.
	stored   int
	outcomes []outcome
	// first and last are the sequences of the run's first and last records, and ends counts its ends.
	first, last uint64
	ends        int
	// strays counts the entries that came after its end, or from a worker that had lost it.
	strays    int
	holder    string
	takeovers []takeover
	// replies are the finished model calls.
	replies []reply
	// intents and results are by the id of the tool call.
	intents map[string]time.Time
	results map[string]result
}

// A takeover is a claim on a run that a worker had, and had not given up.
type takeover struct {
	from string
	at   time.Time
}

type reply struct {
	text   string
	stored time.Time
}

type result struct {
	succeeded, unknown bool
	stored             time.Time
}

// A store is what the stream holds.
type store struct {
	trails map[string]*trail
	// children gives the id of a subagent's run by the name of its script.
	children map[string]string
}

func (s *store) trail(runID string) *trail {
	if s.trails[runID] == nil {
		s.trails[runID] = &trail{intents: map[string]time.Time{}, results: map[string]result{}}
	}
	return s.trails[runID]
}

// readStore reads the whole stream.
func readStore(ctx context.Context, a *api) (*store, error) {
	info, err := a.streamInfo(ctx)
	if err != nil {
		return nil, err
	}
	consumer, err := a.js.OrderedConsumer(ctx, streamName, jetstream.OrderedConsumerConfig{})
	if err != nil {
		return nil, err
	}
	messages, err := consumer.Messages()
	if err != nil {
		return nil, err
	}
	defer messages.Stop()
	s := &store{trails: map[string]*trail{}, children: map[string]string{}}
	for seq := uint64(0); seq < info.State.LastSeq; {
		msg, err := messages.Next(jetstream.NextMaxWait(20 * time.Second))
		if err != nil {
			return nil, err
		}
		meta, err := msg.Metadata()
		if err != nil {
			return nil, err
		}
		seq = meta.Sequence.Stream
		if err := s.add(msg.Subject(), msg.Data(), seq, meta.Timestamp); err != nil {
			return nil, fmt.Errorf("message %d of the stream: %w", seq, err)
		}
	}
	return s, nil
}

func (s *store) add(subject string, data []byte, seq uint64, stored time.Time) (err error) {
	decoder := msgpack.NewDecoder(bytes.NewReader(data))
	decoder.SetCustomStructTag("json")
	switch tokens := strings.Split(subject, "."); tokens[1] {
	case "run":
		s.trail(tokens[3]).stored++
	case "done":
		var done struct {
			Outcome outcome `json:"outcome"`
		}
		t := s.trail(tokens[3])
		err = decoder.Decode(&done)
		t.outcomes = append(t.outcomes, done.Outcome)
	case "log":
		var e entry
		if err = decoder.Decode(&e); len(e.Records) > 0 {
			s.append(s.trail(e.Run), e, seq, stored)
		}
	}
	return err
}

func (s *store) append(t *trail, e entry, seq uint64, stored time.Time) {
	if t.last = seq; t.first == 0 {
		t.first = seq
	}
	afterEnd := t.ends > 0
	for _, r := range e.Records {
		switch {
		case r.Claim != nil:
			if t.holder != "" {
				t.takeovers = append(t.takeovers, takeover{from: t.holder, at: r.At})
			}
			t.holder = r.Claim.Worker
		case r.CallEnd != nil && r.CallEnd.Result != nil:
			finished := reply{stored: stored}
			for _, part := range r.CallEnd.Result.Message.Content {
				finished.text += part.Text
			}
			t.replies = append(t.replies, finished)
		case r.ToolStart != nil:
			if t.intents[r.ToolStart.ID] = stored; r.ToolStart.Child != "" {
				s.children[r.ToolStart.ID] = r.ToolStart.Child
			}
		case r.ToolEnd != nil:
			t.results[r.ToolEnd.ID] = result{succeeded: !r.ToolEnd.Failed, unknown: r.ToolEnd.Unknown, stored: stored}
		case r.End != nil:
			t.ends++
		}
	}
	if afterEnd || e.Holder != "" && e.Holder != t.holder {
		t.strays++
	}
	if e.Holder == "" {
		t.holder = ""
	}
}
