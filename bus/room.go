package bus

import (
	"context"
	"errors"
	"math"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/flowfleet/flowfleet/flow"
)

// A Room is one of the limits on the store's size, in bytes of one replica.
type Room struct {
	// Of says whose limit it is.
	Of          string
	Used, Limit int64
}

func (s *Store) info(ctx context.Context, opts ...jetstream.StreamInfoOpt) (info *jetstream.StreamInfo, err error) {
	err = s.manage(ctx, func(ctx context.Context) error {
		stream, err := s.js.Stream(ctx, streamName)
		switch {
		case err == nil && len(opts) > 0:
			info, err = stream.Info(ctx, opts...)
		case err == nil:
			info = stream.CachedInfo()
		}
		return err
	})
	return info, err
}

// Rooms returns the bytes that the store holds, and the limits that NATS sets on them. serverLimit
// is from [Store.ServerLimit].
func (s *Store) Rooms(ctx context.Context, serverLimit int64) (stored int64, rooms []Room, err error) {
	stream, err := s.info(ctx)
	if err != nil {
		return 0, nil, err
	}
	account, err := s.js.AccountInfo(ctx)
	if err != nil {
		return 0, nil, err
	}
	tier, copies := account.Tier, int64(max(stream.Config.Replicas, 1))
	if t, tiered := account.Tiers["R"+strconv.Itoa(stream.Config.Replicas)]; tiered {
		tier, copies = t, 1
	}
	stored = signed(stream.State.Bytes)
	add := func(of string, used, limit int64) {
		if limit > 0 {
			rooms = append(rooms, Room{of, used, limit})
		}
	}
	add("the stream's max_bytes", stored, stream.Config.MaxBytes)
	add("the account's storage limit", signed(tier.Store)/copies, tier.Limits.MaxStore/copies)
	if serverLimit > 0 {
		add("the server's storage limit", signed(account.Store), serverLimit+signed(account.ReservedStore))
	}
	return stored, rooms, nil
}

func signed(n uint64) int64 { return int64(min(n, math.MaxInt64)) } //nolint:gosec // It is clamped.

// ServerLimit returns, to within 1%, the storage that a lone server has not promised to any stream,
// or 0 for a cluster. A server tells only its system account. But it checks that a new stream would
// fit before it checks that its config is valid, so an invalid one is a question that changes nothing.
func (s *Store) ServerLimit(ctx context.Context) (int64, error) {
	const codeNoStorage jetstream.ErrorCode = 10047
	fits := func(size float64) (bool, error) {
		body, err := json.Marshal(struct {
			Name     string `json:"name"`
			Storage  string `json:"storage"`
			MaxBytes int64  `json:"max_bytes"`
			MaxAge   int    `json:"max_age"`
		}{streamName, "file", int64(size), -1})
		if err != nil {
			return false, err
		}
		_, err = readAck(s.conn.ask(nats.Msg{Subject: "$JS.API.STREAM.CREATE." + streamName, Data: body}, answerTimeout).answer(ctx))
		if _, answered := errors.AsType[*jetstream.APIError](err); answered {
			return !hasCode(err, codeNoStorage), nil
		}
		return false, err
	}
	low, high := 1.0, float64(1<<60)
	if unknown, err := fits(high); unknown || err != nil {
		return 0, err
	}
	for high > low*1.01 {
		middle := math.Sqrt(low * high)
		ok, err := fits(middle)
		if err != nil {
			return 0, err
		}
		if ok {
			low = middle
		} else {
			high = middle
		}
	}
	return int64(low), nil
}

// A Backlog is the runs of a tenant that wait for a worker.
type Backlog struct {
	Runs   int64
	queues []string
}

// Backlogs returns the backlog of each tenant that has a queue, in the config or not.
func (s *Store) Backlogs(ctx context.Context) (map[string]Backlog, error) {
	backlogs, queues := map[string]Backlog{}, s.stream.ListConsumers(ctx)
	for q := range queues.Info() {
		for _, subject := range append(q.Config.FilterSubjects, q.Config.FilterSubject) {
			if tenant := token(subject, 2); strings.HasPrefix(subject, runPrefix) && flow.CheckName(tenant) == nil {
				b := backlogs[tenant]
				backlogs[tenant] = Backlog{b.Runs + signed(q.NumPending), append(b.queues, q.Name)}
			}
		}
	}
	return backlogs, queues.Err()
}

// Recount returns a backlog as it is now.
func (s *Store) Recount(ctx context.Context, b Backlog) (Backlog, error) {
	b.Runs = 0
	for _, name := range b.queues {
		q, err := s.stream.Consumer(ctx, name)
		if err != nil {
			return Backlog{}, err
		}
		b.Runs += signed(q.CachedInfo().NumPending)
	}
	return b, nil
}
