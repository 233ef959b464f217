package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"syscall"

	"golang.org/x/term"

	"github.com/flowfleet/flowfleet/bus/client"
	"github.com/flowfleet/flowfleet/cmd/internal/batch"
	"github.com/flowfleet/flowfleet/cmd/internal/cli"
	"github.com/flowfleet/flowfleet/cmd/internal/work"
	"github.com/flowfleet/flowfleet/flow"
)

const maxBatchConcurrency = 10_000

type batchCmd struct {
	File        string `arg:"" optional:"" default:"-" help:"Requests, one JSON object to a line (default: piped input)."`
	Concurrency int    `default:"256" env:"FLEET_CONCURRENCY" help:"The most runs in flight."`
	RetryFailed bool   `help:"Give each line whose run failed one more run."`
	Name        string `default:"batch" help:"What the ids made from content begin with. A new name runs those lines afresh."`

	Agent   string `env:"FLEET_AGENT" placeholder:"NAME" help:"The agent, for lines that name no agent or flow."`
	Flow    string `env:"FLEET_FLOW" placeholder:"NAME" help:"The flow, for those lines."`
	Session string `placeholder:"NAME" help:"The conversation, for lines that name none."`
	Model   string `env:"FLEET_MODEL" placeholder:"PROVIDER:MODEL" help:"The model, for lines that name none."`
	work.Contract
}

func (c *batchCmd) Run(g *globals) error {
	opts, err := c.options()
	if err != nil {
		return err
	}
	file, err := c.open()
	if err != nil {
		return err
	}
	defer file.Close() //nolint:errcheck // it is only read
	display := batch.Display{Outcomes: os.Stdout, Progress: os.Stderr, Refusals: g.JSON, Width: terminalWidth(os.Stderr)}
	if display.Total, err = countRequests(file); err != nil {
		return err
	}

	return g.withClient(func(ctx context.Context, fleet *client.Client) error {
		interrupted, _ := cli.Interrupts(syscall.SIGHUP)
		ctx, stop := context.WithCancel(ctx)
		defer stop()
		context.AfterFunc(interrupted, stop)

		report := batch.NewReport(display)
		err := batch.Run(ctx, fleet, file, opts, report)
		completed := report.Close()
		switch {
		case errors.Is(err, context.Canceled):
			progress("interrupted; the runs that were submitted go on, and the same command picks them up")
			return cli.ExitCode(1)
		case err == nil && !completed:
			return cli.ExitCode(1)
		}
		return err
	})
}

func (c *batchCmd) options() (opts batch.Options, err error) {
	if c.Concurrency < 1 || c.Concurrency > maxBatchConcurrency {
		return opts, fmt.Errorf("--concurrency must be from 1 to %d", maxBatchConcurrency)
	}
	if err := flow.CheckName(c.Name); err != nil {
		return opts, fmt.Errorf("--name %w", err)
	}
	opts = batch.Options{
		Name: c.Name, Concurrency: c.Concurrency, RetryFailed: c.RetryFailed,
		Agent: c.Agent, Flow: c.Flow, Session: c.Session, Model: c.Model,
	}
	opts.Contract, err = c.Policy()
	return opts, err
}

func (c *batchCmd) open() (*os.File, error) {
	if c.File != "-" {
		return os.Open(c.File)
	}
	if term.IsTerminal(int(os.Stdin.Fd())) {
		return nil, errors.New("name a file of requests, or pipe them in")
	}
	return os.Stdin, nil
}

// countRequests leaves the file where it was. It returns 0 for a pipe, which can be read only once.
func countRequests(file *os.File) (int, error) {
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return 0, err
	}
	start, err := file.Seek(0, io.SeekCurrent)
	if err != nil {
		return 0, err
	}
	return batch.Count(io.NewSectionReader(file, start, info.Size()-start))
}

// terminalWidth returns nil unless the file is a terminal that can redraw a line.
func terminalWidth(file *os.File) func() int {
	fd := int(file.Fd())
	if !term.IsTerminal(fd) || os.Getenv("TERM") == "dumb" {
		return nil
	}
	return func() int {
		if width, _, err := term.GetSize(fd); err == nil && width > 0 {
			return width
		}
		return 80
	}
}
