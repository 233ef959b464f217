package embedded

import (
	"fmt"
	"log/slog"
	"strings"
)

// A logger passes on the server's warnings and errors, and keeps the fault that stopped it from
// starting, which the server reports in no other way.
type logger struct {
	log    *slog.Logger
	fatals chan error
}

func newLogger(log *slog.Logger) *logger {
	return &logger{log: log.With("component", "nats"), fatals: make(chan error, 1)}
}

func (l *logger) fatal() error {
	select {
	case err := <-l.fatals:
		return err
	default:
		return nil
	}
}

func (l *logger) Fatalf(format string, args ...any) {
	select {
	case l.fatals <- fmt.Errorf(format, args...):
	default:
		l.Errorf(format, args...)
	}
}

func (l *logger) Errorf(format string, args ...any) {
	if strings.Contains(format, "Failed restoring partial batch") { // see staging
		l.log.Info("a crash cut a group of writes short; none of them had been acknowledged")
		return
	}
	l.log.Error(fmt.Sprintf(format, args...))
}

func (l *logger) Warnf(format string, args ...any) { l.log.Warn(fmt.Sprintf(format, args...)) }
func (l *logger) Noticef(string, ...any)           {}
func (l *logger) Debugf(string, ...any)            {}
func (l *logger) Tracef(string, ...any)            {}
