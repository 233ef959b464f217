package cli

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"
	"time"
)

const (
	months = "janfebmaraprmayjunjulaugsepoctnovdec"
	span   = `(\d{1,5}(?:\.\d{1,3})?) ?(ms|milliseconds?|seconds?|secs?|minutes?|mins?|hours?|hrs?|days?|[smhd])`
)

// These patterns are strict, because what they match is copied into a message.
var (
	resetsIn = regexp.MustCompile(`(?i)\b(?:resets?|try again|retry) in ((?:` + span + `,? ?){0,2}` + span + `)\b`)
	oneSpan  = regexp.MustCompile(`(?i)` + span)
	resetsAt = regexp.MustCompile(`(?i)\b(?:resets?|try again) (?:at |on )?(?P<when>` +
		`(?:(?P<month>jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)? ` +
		`(?P<day>\d{1,2})(?:st|nd|rd|th)?\b(?:,? (?P<year>\d{4})\b)?)?` +
		`(?:,? ?(?:at )?(?P<hour>\d{1,2})(?::(?P<minute>\d\d))? ?(?P<half>[ap])m\b)?` +
		`)(?: \((?P<zone>[A-Za-z_/]{1,40})\))?`)
)

// A reset is when a limit ends. Each field is zero if unknown.
type reset struct {
	text string
	wait time.Duration
}

func findReset(text string, now time.Time) reset {
	if match := resetsIn.FindStringSubmatch(text); match != nil {
		return reset{"in " + match[1], sum(match[1])}
	}
	for _, match := range resetsAt.FindAllStringSubmatch(text, -1) {
		group := func(name string) string { return match[resetsAt.SubexpIndex(name)] }
		if when := strings.TrimLeft(group("when"), ", "); when != "" {
			return reset{when, max(0, moment(group, now).Sub(now))}
		}
	}
	return reset{}
}

// sum adds up spans such as "2 days 3h".
func sum(spans string) (total time.Duration) {
	for _, match := range oneSpan.FindAllStringSubmatch(strings.ToLower(spans), -1) {
		unit := map[byte]time.Duration{'s': time.Second, 'm': time.Minute, 'h': time.Hour, 'd': 24 * time.Hour}[match[2][0]]
		if match[2] == "ms" || strings.HasPrefix(match[2], "milli") {
			unit = time.Millisecond
		}
		n, _ := strconv.ParseFloat(match[1], 64) // The pattern admits only numbers.
		total += time.Duration(min(n, 9999) * float64(unit))
	}
	return total
}

// moment returns the next time that fits a match of resetsAt. With no zone the CLI means our own.
func moment(group func(string) string, now time.Time) time.Time {
	number := func(name string) int {
		n, _ := strconv.Atoi(group(name)) // A part that is left out is zero.
		return n
	}
	if zone, err := time.LoadLocation(group("zone")); err == nil && group("zone") != "" {
		now = now.In(zone)
	}
	year, month, day := now.Date()
	hour := number("hour") % 12
	if strings.EqualFold(group("half"), "p") {
		hour += 12
	}
	dated := group("month") != ""
	if dated {
		month = time.Month(strings.Index(months, strings.ToLower(group("month")))/3 + 1)
		year, day = cmp.Or(number("year"), year), number("day")
	}
	at := time.Date(year, month, day, hour, number("minute"), 0, 0, now.Location())
	switch {
	case !dated && now.Sub(at) > time.Minute: // A moment ago does not mean tomorrow.
		return at.AddDate(0, 0, 1)
	case dated && group("year") == "" && now.Sub(at) > 24*time.Hour:
		return at.AddDate(1, 0, 0)
	}
	return at
}
