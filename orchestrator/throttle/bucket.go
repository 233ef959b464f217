package throttle

import "time"

// window is a second longer than a minute, so that no minute has more than its limit though a
// second's worth may go at once.
const window = 61.0

// A bucket paces one worker's share of a limit per minute. Unlike a rate.Limiter, it can be told
// afterwards what a call really used.
type bucket struct {
	// rate is per second. Zero is no limit.
	rate  float64
	level float64
	at    time.Time
}

// share sets the rate to one of so many parts of a limit.
func (b *bucket) share(perMinute, parts int, now time.Time) {
	b.refill(now)
	b.rate = float64(perMinute) / window / float64(parts)
}

// reset empties the bucket, or fills it.
func (b *bucket) reset(full bool, now time.Time) {
	if b.level, b.at = 0, now; full {
		b.level = b.rate * window
	}
}

func (b *bucket) refill(now time.Time) {
	b.level, b.at = min(b.level+b.rate*now.Sub(b.at).Seconds(), b.rate*window), now
}

// wait returns how long it is until there is enough for a cost. One that is more than a minute's
// worth needs only that much, and leaves a debt.
func (b *bucket) wait(cost int, now time.Time) time.Duration {
	if b.refill(now); b.rate == 0 {
		return 0
	}
	return time.Duration(max(0, min(float64(cost), b.rate*window)-b.level) / b.rate * float64(time.Second))
}

// take forgets what has been saved up beyond this cost, or a second's worth.
func (b *bucket) take(cost int) {
	if b.rate > 0 {
		b.level = min(b.level, max(b.rate, float64(cost))) - float64(cost)
	}
}

// refund gives back what was taken and not used, which may be less than nothing.
func (b *bucket) refund(amount int) {
	if b.rate > 0 {
		b.level += float64(amount)
	}
}
