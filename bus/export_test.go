package bus

import (
	"context"
	"sync/atomic"
)

// AssumeCluster makes a store on a lone server take the care that a cluster needs.
func (s *Store) AssumeCluster() { s.replicas = 3 }

// AssumeHuge makes a store read as it does far from its end.
func (s *Store) AssumeHuge() { s.newest.Store(Latest) }

// ErrTransient is what a write whose answer was lost fails with.
var ErrTransient = errTransient

// FalsifyNextAnswer lets the next write be stored, and gives its writer err in place of the answer.
func (s *Store) FalsifyNextAnswer(err error) {
	var falsified atomic.Bool
	s.send = func(w *write) receipt {
		answer := s.route(w)
		return func(ctx context.Context) (uint64, error) {
			if seq, trueErr := answer(ctx); falsified.Swap(true) {
				return seq, trueErr
			}
			return 0, err
		}
	}
}
