package budget

import (
	"context"
	"slices"
	"time"

	"github.com/sourcegraph/conc/iter"

	"github.com/flowfleet/flowfleet/bus"
	"github.com/flowfleet/flowfleet/flow"
)

// pageRows is the number of rows after which a report starts no further day, so that it fits in a message.
const pageRows = 1000

// A sheet is what a tenant spent on one day, up to the journal entry at Through.
type sheet struct {
	Day     string          `json:"day"`
	Through uint64          `json:"through"`
	Rows    []flow.UsageRow `json:"rows"`
}

func (b *Books) sheet(tenant string, day time.Time) bus.Cell[sheet] {
	return bus.Cell[sheet]{Store: b.sessions.Store, Name: bus.UsageCell(tenant, day)}
}

// book adds charges that are all of one day.
func (s *sheet) book(charges []bus.Charge) (changed bool) {
	if day := flow.DayOf(charges[0].At); day > s.Day {
		*s = sheet{Day: day}
	} else if day < s.Day {
		return false
	}
	through := s.Through
	for _, charge := range charges {
		if charge.Seq <= through {
			continue
		}
		row := flow.UsageRow{Day: s.Day, Agent: charge.Agent, Model: charge.Model.String()}
		i, found := slices.BinarySearchFunc(s.Rows, row, flow.UsageRow.Compare)
		if !found {
			s.Rows = slices.Insert(s.Rows, i, row)
		}
		s.Rows[i].Tally, s.Through = s.Rows[i].Plus(flow.TallyOf(charge.Spend)), charge.Seq
	}
	return s.Through != through
}

// sheets returns those of the days from first to last on which the tenant spent anything.
func (b *Books) sheets(ctx context.Context, tenant string, first, last time.Time) ([]*sheet, error) {
	var days []time.Time
	for day := first; !day.After(last); day = day.AddDate(0, 0, 1) {
		days = append(days, day)
	}
	sheets, err := iter.Mapper[time.Time, *sheet]{MaxGoroutines: readsAtOnce}.MapErr(days, func(day *time.Time) (*sheet, error) {
		s, err := b.sheet(tenant, *day).Read(ctx)
		if err != nil || s.Day != flow.DayOf(*day) {
			return nil, err
		}
		return s, nil
	})
	return slices.DeleteFunc(sheets, func(s *sheet) bool { return s == nil }), err
}

// Usage reports on every call whose end had been journaled when it was called.
func (b *Books) Usage(ctx context.Context, tenant string, query flow.UsageQuery) (*flow.UsageReport, error) {
	first, last, err := query.Days(time.Now())
	if err != nil {
		return nil, err
	}
	if err := b.CatchUp(ctx); err != nil {
		return nil, err
	}
	account, err := b.account(tenant).Read(ctx)
	if err != nil {
		return nil, err
	}
	sheets, err := b.sheets(ctx, tenant, first, last)
	if err != nil {
		return nil, err
	}
	report := &flow.UsageReport{Tenant: tenant, Since: flow.DayOf(first), Until: flow.DayOf(last), Budget: account.status(time.Now())}
	for _, s := range sheets {
		if len(report.Rows) >= pageRows {
			report.Next = s.Day
			break
		}
		for _, row := range s.Rows {
			report.Rows, report.Total = append(report.Rows, row), report.Total.Plus(row.Tally)
		}
	}
	return report, nil
}
