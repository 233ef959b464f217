package bus

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/synadia-io/orbit.go/jetstreamext"
)

// A message is what the store holds at one sequence.
type message struct {
	subject string
	seq     uint64
	// at is by the server's clock.
	at     time.Time
	data   []byte
	pieces int
	// tombstone is the sequence of the outcome that this has replaced, if it is a tombstone.
	tombstone uint64
}

// ended returns where an outcome, or the one that a tombstone stands for, was stored.
func (m *message) ended() uint64 { return cmp.Or(m.tombstone, m.seq) }

func newMessage(subject string, seq uint64, header nats.Header, data []byte) *message {
	m := &message{subject: subject, seq: seq, data: data}
	if replaced := header.Get(tombstoneHeader); replaced != "" {
		m.tombstone, _ = strconv.ParseUint(replaced, 10, 64)
	}
	if pieces := header.Get(piecesHeader); pieces != "" {
		m.pieces, _ = strconv.Atoi(pieces)
	}
	return m
}

// last returns the newest message on a subject, or nil.
func (s *Store) last(ctx context.Context, subject string) (*message, error) {
	return s.get(ctx, getRequest{LastFor: subject})
}

// next returns the oldest message on a subject with a sequence above after, or nil.
func (s *Store) next(ctx context.Context, subject string, after uint64) (*message, error) {
	return s.get(ctx, getRequest{NextFor: subject, Seq: after + 1})
}

type getRequest struct {
	Seq     uint64    `json:"seq,omitzero"`
	Since   time.Time `json:"start_time,omitzero"`
	LastFor string    `json:"last_by_subj,omitempty"`
	NextFor string    `json:"next_by_subj,omitempty"`
}

// An apiReply has the fields of JetStream's answers that the store reads.
type apiReply struct {
	Error   *jetstream.APIError `json:"error"`
	Message struct {
		Subject string    `json:"subject"`
		Seq     uint64    `json:"seq"`
		Time    time.Time `json:"time"`
		Header  []byte    `json:"hdrs"`
		Data    []byte    `json:"data"`
	} `json:"message"`
}

// askLeader makes a request of the stream's leader. A replica often lacks a write that was just acknowledged.
func (s *Store) askLeader(ctx context.Context, operation string, request any) (reply apiReply, err error) {
	body, err := json.Marshal(request)
	if err != nil {
		return reply, err
	}
	err = s.conn.persist(ctx, func() error {
		msg, err := s.conn.ask(nats.Msg{Subject: "$JS.API.STREAM." + operation + "." + streamName, Data: body}, answerTimeout).answer(ctx)
		if err != nil {
			return err
		}
		reply = apiReply{}
		if err := json.Unmarshal(msg.Data, &reply); err != nil || reply.Error == nil {
			return err
		}
		switch reply.Error.ErrorCode {
		case jetstream.JSErrCodeStreamNotFound: // as a server says while it starts
			return fmt.Errorf("%w: %w", errTransient, reply.Error)
		case codeNotDeleted:
			return reply.Error
		default:
			return classify(reply.Error)
		}
	})
	return reply, err
}

// get asks the leader. Of the embedded server's replicas there is only one, so it can be asked the cheap way.
func (s *Store) get(ctx context.Context, req getRequest) (m *message, err error) {
	if s.replicas > 1 || !s.conn.embedded() {
		return s.getFromLeader(ctx, req)
	}
	err = s.conn.persist(ctx, func() error {
		m, err = s.getFromAny(ctx, req)
		return err
	})
	return m, err
}

// getFromAny makes one try of any replica, which sends a message raw where the leader would send base64.
func (s *Store) getFromAny(ctx context.Context, req getRequest) (*message, error) {
	body, err := json.Marshal(req)
	if err != nil {
		return nil, err
	}
	msg, err := s.conn.ask(nats.Msg{Subject: "$JS.API.DIRECT.GET." + streamName, Data: body}, answerTimeout).answer(ctx)
	if err != nil || msg.Header.Get("Status") == "404" {
		return nil, err
	}
	seq, err := strconv.ParseUint(msg.Header.Get(jetstream.SequenceHeader), 10, 64)
	if err != nil {
		return nil, fmt.Errorf("the store refused a read: %s", msg.Header.Get("Description"))
	}
	m := newMessage(msg.Header.Get(jetstream.SubjectHeader), seq, msg.Header, msg.Data)
	m.at, err = time.Parse(time.RFC3339Nano, msg.Header.Get(jetstream.TimeStampHeaer))
	return m, err
}

func (s *Store) getFromLeader(ctx context.Context, req getRequest) (*message, error) {
	reply, err := s.askLeader(ctx, "MSG.GET", req)
	if hasCode(err, jetstream.JSErrCodeMessageNotFound) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	var header nats.Header
	if len(reply.Message.Header) > 0 {
		if header, err = nats.DecodeHeadersMsg(reply.Message.Header); err != nil {
			return nil, err
		}
	}
	m := newMessage(reply.Message.Subject, reply.Message.Seq, header, reply.Message.Data)
	m.at = reply.Message.Time
	return m, nil
}

// immutable returns the data on a subject that only ever holds the same bytes, or nil.
func (s *Store) immutable(ctx context.Context, subject string) ([]byte, error) {
	if m, _ := s.getFromAny(ctx, getRequest{LastFor: subject}); m != nil {
		return m.data, nil
	}
	m, err := s.last(ctx, subject)
	if m == nil {
		return nil, err
	}
	return m.data, nil
}

// Latest stands for the end of the store, wherever that is when a read gets there.
const Latest = math.MaxUint64

// scan yields the messages on a subject with a sequence above after, up to and including until.
// Any replica may serve a page, since at worst it gives a prefix. Only the leader may say that
// there is no more.
func (s *Store) scan(ctx context.Context, subject string, after, until uint64) iter.Seq2[*message, error] {
	return func(yield func(*message, error) bool) {
		for seq := after; seq < until; {
			page := s.page(ctx, subject, seq)
			if len(page) == 0 {
				m, err := s.next(ctx, subject, seq)
				if err != nil {
					yield(nil, err)
				}
				if m == nil {
					return
				}
				page = append(page, m)
			}
			for _, m := range page {
				if seq = m.seq; seq > until || !yield(m, nil) {
					return
				}
			}
		}
	}
}

const (
	pageMessages, pageBytes = 1024, 512 << 10
	// For each page the server counts all later matches, while appends wait. Further from the end than
	// pageReach, a wildcard's messages are quicker to read one at a time.
	pageReach = 1 << 20
)

// page reads as much as it can in one request, and leaves failures for the leader's read to meet.
// Pages are small because appends wait while one is served.
func (s *Store) page(ctx context.Context, subject string, after uint64) (page []*message) {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	if s.newest.Load() > after+pageReach && strings.ContainsAny(subject, "*>") {
		if m, err := s.getFromAny(ctx, getRequest{NextFor: subject, Seq: after + 1}); m != nil && err == nil {
			page = append(page, m)
		}
		return page
	}
	batch, err := jetstreamext.GetBatch(ctx, s.js, streamName, pageMessages,
		jetstreamext.GetBatchSubject(subject), jetstreamext.GetBatchSeq(after+1), jetstreamext.GetBatchMaxBytes(pageBytes))
	if err != nil {
		return nil
	}
	var previous uint64
	for raw, err := range batch {
		// Each message names the one before it, which shows if one was dropped on the way.
		if err != nil || raw.Header.Get(jetstream.LastSequenceHeader) != strconv.FormatUint(previous, 10) {
			break
		}
		m := newMessage(raw.Subject, raw.Sequence, raw.Header, raw.Data)
		m.at = raw.Time
		previous, page = raw.Sequence, append(page, m)
	}
	return page
}

// decodeAll turns the messages of a scan into values, passing over those that have none.
func decodeAll[T any](ctx context.Context, messages iter.Seq2[*message, error], decode func(context.Context, *message) (*T, error)) iter.Seq2[*T, error] {
	return func(yield func(*T, error) bool) {
		for m, err := range messages {
			var value *T
			if err == nil {
				value, err = decode(ctx, m)
			}
			if value == nil && err == nil {
				continue
			}
			if !yield(value, err) || err != nil {
				return
			}
		}
	}
}
