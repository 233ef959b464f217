package tools

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"strings"
)

const (
	// maxMatches is how many lines one search returns.
	maxMatches = 200
	// maxMatchBytes is how much it shows of each.
	maxMatchBytes = 400
	// maxSearchedLineBytes is how far into a line it looks.
	maxSearchedLineBytes = 1 << 20
	// maxGapsNamed is how many of the files that it could not search it names.
	maxGapsNamed = 10
)

// These end a search early, and tell the model why.
var (
	errManyMatches = errors.New("there are more matches: narrow the pattern or the path")
	errManyFiles   = fmt.Errorf("the search stopped at %d files: narrow the path", maxEntries)
)

type grepArgs struct {
	Pattern string `json:"pattern" jsonschema:"a regular expression in RE2 syntax; start it with (?i) to ignore case"`
	Path    string `json:"path,omitzero" jsonschema:"a file or directory to search; by default the whole workspace"`
}

func grep(ctx context.Context, call Call, args grepArgs) (string, error) {
	pattern, err := regexp.Compile(args.Pattern)
	if err != nil {
		return "", fmt.Errorf("the pattern is not in RE2 syntax: %s", reason(err))
	}
	files := call.Sandbox.FS()
	name, info, err := locate(files, args.Path)
	if err != nil {
		return "", err
	}
	s := search{files: files, pattern: pattern, buf: bufio.NewReaderSize(nil, maxSearchedLineBytes)}
	if info.IsDir() {
		err = s.dir(ctx, name)
	} else {
		err = s.file(ctx, name)
	}
	if ctx.Err() != nil {
		return "", ctx.Err()
	}
	return s.report(err), nil
}

// A search is one call to grep. A file that it cannot read is a gap to report, not a failure.
type search struct {
	files   fs.FS
	pattern *regexp.Regexp
	buf     *bufio.Reader

	entries, matches, gaps int
	found, gapNotices      strings.Builder
}

// dir searches a tree. It follows no links, so that it cannot go round in circles.
func (s *search) dir(ctx context.Context, name string) error {
	list, more, err := readDir(ctx, s.files, name, maxEntries-s.entries)
	if err != nil {
		s.gap(name, err)
		return ctx.Err()
	}
	s.entries += len(list)
	for _, entry := range list {
		switch child := path.Join(name, entry.Name()); {
		case entry.IsDir() && entry.Name() != ".git":
			err = s.dir(ctx, child)
		case entry.Type().IsRegular():
			err = s.file(ctx, child)
		}
		if err != nil {
			return err
		}
	}
	if more {
		return errManyFiles
	}
	return nil
}

func (s *search) file(ctx context.Context, name string) error {
	for line, err := range lines(ctx, s.files, name, s.buf) {
		if err != nil {
			s.gap(name, err)
			break
		}
		if line.cut {
			s.gap(name, fmt.Errorf("line %d goes on past %d MiB", line.number, maxSearchedLineBytes>>20))
		}
		text := bytes.TrimRight(line.text, "\r\n")
		at := s.pattern.FindIndex(text)
		if at == nil {
			continue
		}
		if s.matches++; s.matches > maxMatches || s.found.Len() >= pageBytes {
			return errManyMatches
		}
		fmt.Fprintf(&s.found, "%s:%d:%s\n", name, line.number, around(text, at[0]))
	}
	return ctx.Err()
}

func (s *search) gap(name string, err error) {
	if s.gaps++; s.gaps <= maxGapsNamed {
		fmt.Fprintf(&s.gapNotices, "[not searched: %v]\n", fileError(name, err))
	}
}

// report returns the matches, followed by all that may have hidden others.
func (s *search) report(stopped error) string {
	if s.matches == 0 {
		s.found.WriteString("[no matches]\n")
	}
	s.found.WriteString(s.gapNotices.String())
	if s.gaps > maxGapsNamed {
		fmt.Fprintf(&s.found, "[not searched: %d more]\n", s.gaps-maxGapsNamed)
	}
	if stopped != nil {
		fmt.Fprintf(&s.found, "[%v]\n", stopped)
	}
	return s.found.String()
}

// around returns the part of a line that surrounds the byte at i.
func around(text []byte, i int) string {
	start := runeStart(text, max(0, min(i-maxMatchBytes/4, len(text)-maxMatchBytes)))
	end := len(text)
	if i+maxMatchBytes*3/4 < end && maxMatchBytes < end {
		end = runeStart(text, start+maxMatchBytes)
	}
	part := string(text[start:end])
	if start > 0 {
		part = "…" + part
	}
	if end < len(text) {
		part += "…"
	}
	return part
}
