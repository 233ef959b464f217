package throttle

import "time"

const (
	// burst is how far ahead of the pace the fleet may get.
	burst = time.Second
	// creditLife is how long a worker may keep what it has drawn.
	creditLife = 2 * time.Second
	// window is the time over which a minute's limit is spread, so that no minute has more.
	window = time.Minute + burst + creditLife
)

// A pace is the stored state of one limit per minute.
type pace struct {
	PerMinute int `json:"per_minute"`
	// Paid is when all that has been drawn will have been earned.
	Paid time.Time `json:"paid"`
}

// draw takes at least what is lacking, and else one of so many parts of a burst, so that a worker
// draws about once a second however high the limit is. It returns the amount, and when it may be used.
func (p *pace) draw(lacking, perMinute, parts int, now time.Time) (amount int, from time.Time) {
	owed := float64(max(0, p.Paid.Sub(now))) * float64(p.PerMinute) / float64(perMinute) // the limit may have changed
	each := float64(window) / float64(perMinute)
	amount = max(lacking, int(float64(burst)/each)/parts)
	p.PerMinute, p.Paid = perMinute, now.Add(time.Duration(owed+float64(amount)*each))
	return amount, now.Add(max(0, time.Duration(owed)-burst))
}

// A credit is what a worker has drawn and not used. Tokens are below zero if calls used more than expected.
type credit struct {
	requests, tokens int
	from             time.Time
}

func (c credit) plus(other credit) credit {
	if other.from.After(c.from) {
		c.from = other.from
	}
	return credit{c.requests + other.requests, c.tokens + other.tokens, c.from}
}

// lack returns what must be drawn before a call can start. It needs the mutex.
func (t *throttle) lack(c *call, now time.Time) (requests, tokens int) {
	if now.Sub(t.credit.from) > creditLife {
		t.credit.requests, t.credit.tokens = 0, min(0, t.credit.tokens)
	}
	if t.limits.RequestsPerMinute > 0 {
		requests = max(0, 1-t.credit.requests)
	}
	if t.limits.TokensPerMinute > 0 {
		tokens = max(0, c.tokens-t.credit.tokens)
	}
	return requests, tokens
}
