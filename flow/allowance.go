package flow

import (
	"errors"
	"time"
)

// An Allowance is a budget that starts afresh in each period.
type Allowance struct {
	Budget Budget `json:"budget"`
	Per    Period `json:"per"`
}

// A Period is minute, hour, day, week, month or a duration of up to a day, such as 15m.
// The empty one never ends.
type Period string

const day = 24 * time.Hour

// Check says what is wrong with a period that a user has named.
func (p Period) Check() error {
	if start, _ := p.Around(time.Now()); start.IsZero() {
		return errors.New("must be minute, hour, day, week, month, or a duration from 1s to 24h")
	}
	return nil
}

// Around returns the start and the end of the period that holds t, or zero times if it has none.
// Periods go by UTC, and weeks start on Monday.
func (p Period) Around(t time.Time) (start, end time.Time) {
	var length time.Duration
	switch t = t.UTC(); p {
	case "month":
		start = time.Date(t.Year(), t.Month(), 1, 0, 0, 0, 0, time.UTC)
		return start, start.AddDate(0, 1, 0)
	case "week":
		length = 7 * day // the zero time, from which Truncate counts, is a Monday
	case "day":
		length = day
	case "hour":
		length = time.Hour
	case "minute":
		length = time.Minute
	default:
		if length, _ = time.ParseDuration(string(p)); length < time.Second || length > day {
			return time.Time{}, time.Time{}
		}
	}
	return t.Truncate(length), t.Truncate(length).Add(length)
}
