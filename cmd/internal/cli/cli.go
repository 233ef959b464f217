// Package cli holds what the three programs share: parsing, signals, logging and the NATS flags.
package cli

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"

	"github.com/alecthomas/kong"
)

// An ExitCode is a failure that has been reported already.
type ExitCode int

func (c ExitCode) Error() string { return fmt.Sprint("exit status ", int(c)) }

// Main parses the command line into grammar, calls the chosen command's Run, and exits. An error
// goes to stderr, and to the grammar's ReportError if it has one.
func Main(name, description string, grammar any, opts ...kong.Option) {
	unsetEmptyVariables()
	parser := kong.Must(grammar, append(opts, kong.Name(name), kong.Description(description))...)
	args := os.Args[1:]
	if len(parser.Model.Children) > 0 && (len(args) == 0 || args[0] == "help") {
		args = append(args[min(1, len(args)):], "--help")
	}
	parsed, err := parser.Parse(args)
	if err != nil {
		err = fmt.Errorf("%w; see %s --help", err, name)
	} else if err = refuseRepeats(parsed); err == nil {
		err = parsed.Run()
	}
	if code, reported := errors.AsType[ExitCode](err); reported {
		os.Exit(int(code))
	}
	if err != nil {
		if reporter, ok := grammar.(interface{ ReportError(error) }); ok {
			reporter.ReportError(err)
		}
		fmt.Fprintf(os.Stderr, "%s: %s\n", name, Printable(err.Error()))
		os.Exit(1)
	}
}

// unsetEmptyVariables makes an empty setting mean none, as container files often leave them. An empty
// policy stays, to be refused.
func unsetEmptyVariables() {
	for _, variable := range os.Environ() {
		name, value, _ := strings.Cut(variable, "=")
		if value == "" && strings.HasPrefix(name, "FLEET_") && name != "FLEET_MODEL_CONTRACT" {
			_ = os.Unsetenv(name) // it cannot fail for a name that is set
		}
	}
}

// refuseRepeats keeps a second --model-contract, or any other flag, from silently replacing the first.
func refuseRepeats(parsed *kong.Context) error {
	seen := map[*kong.Flag]bool{}
	for _, step := range parsed.Path {
		if step.Flag != nil && seen[step.Flag] {
			return fmt.Errorf("--%s is given more than once", step.Flag.Name)
		}
		seen[step.Flag] = true
	}
	return nil
}

// Given reports whether a flag is on the command line, as opposed to in the environment.
func Given(parsed *kong.Context, flag string) bool {
	for _, step := range parsed.Path {
		if step.Flag != nil && step.Flag.Name == flag {
			return true
		}
	}
	return false
}

// Logging is the flags that say how much to log, and how.
type Logging struct {
	LogLevel  slog.Level `default:"info" env:"FLEET_LOG_LEVEL" help:"One of debug, info, warn and error."`
	LogFormat string     `default:"text" enum:"text,json" env:"FLEET_LOG_FORMAT" help:"Either text or json."`
}

// Logger returns a logger to stderr.
func (l Logging) Logger() *slog.Logger {
	options := &slog.HandlerOptions{Level: l.LogLevel}
	if l.LogFormat == "json" {
		return slog.New(slog.NewJSONHandler(os.Stderr, options))
	}
	return slog.New(slog.NewTextHandler(os.Stderr, options))
}
