package bus

import (
	"context"
	"slices"

	"github.com/flowfleet/flowfleet/flow"
)

// RunsBefore returns up to limit of a tenant's runs with a sequence below before, newest first.
func (s *Store) RunsBefore(ctx context.Context, tenant string, before uint64, limit int) ([]*flow.Run, error) {
	last, err := s.lastSeq(ctx)
	if err != nil {
		return nil, err
	}
	// JetStream reads only forwards, so step back by windows: wider while they are sparse, narrower
	// when one holds far more than is wanted.
	var runs []*flow.Run
	for end, width := min(before-1, last), uint64(16*limit); end > 0 && len(runs) < limit; {
		start, crowded := end-min(end, width), false
		var window []*message
		for m, err := range s.scan(ctx, runSubject(tenant, "*", "*"), start, end) {
			if err != nil {
				return nil, err
			}
			if crowded = len(window) == 4*limit; crowded {
				break
			}
			window = append(window, m)
		}
		if crowded {
			width = (end - start) / 4
			continue
		}
		for _, m := range slices.Backward(window[max(0, len(window)+len(runs)-limit):]) {
			run, err := s.decodeRun(ctx, m)
			if err != nil {
				return nil, err
			}
			runs = append(runs, run)
		}
		end, width = start, 2*width
	}
	return runs, nil
}

func (s *Store) lastSeq(ctx context.Context) (seq uint64, err error) {
	err = s.manage(ctx, func(ctx context.Context) error {
		stream, err := s.js.Stream(ctx, streamName)
		if err == nil {
			seq = stream.CachedInfo().State.LastSeq
		}
		return err
	})
	return seq, err
}
