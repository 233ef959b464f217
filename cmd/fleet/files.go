package main

import (
	"context"
	"fmt"
	"iter"
	"os"
	"path"
	"strconv"
	"strings"

	"golang.org/x/term"

	"github.com/flowfleet/flowfleet/bus/client"
	"github.com/flowfleet/flowfleet/cmd/internal/cli"
	"github.com/flowfleet/flowfleet/flow"
)

type filesCmd struct {
	runArg
	Path string `arg:"" optional:"" help:"A file to print, or a directory to list (default: the whole workspace)."`
	Out  string `short:"o" placeholder:"DIR" help:"Copy the files into this directory, which must be new or empty."`
}

func (c *filesCmd) Run(g *globals) error {
	if c.RunID != "" && c.Path == "" {
		c.ID, c.Path = "", c.ID
	}
	return c.withRun(g, func(ctx context.Context, fleet *client.Client, runID string) error {
		query := flow.FilesQuery{RunID: runID, Path: path.Clean(c.Path), Content: c.Out != ""}
		if c.Out != "" {
			return c.copyOut(g, fleet.Files(ctx, query))
		}
		var listed []flow.FileInfo
		for file, err := range fleet.Files(ctx, query) {
			if err != nil {
				return err
			}
			listed = append(listed, file)
		}
		if len(listed) == 1 && listed[0].Path == query.Path && listed[0].Kind == flow.FileRegular {
			return printFile(ctx, g, fleet, query, listed[0])
		}
		return printListing(g, listed)
	})
}

func (c *filesCmd) copyOut(g *globals, files iter.Seq2[flow.FileInfo, error]) error {
	leftOut, err := extract(files, c.Out)
	if err != nil {
		return err
	}
	for _, link := range leftOut {
		progress("left out %s, a link that leads outside", quotePath(link.Path))
	}
	if g.JSON {
		return printJSON(struct {
			Dir     string          `json:"dir"`
			LeftOut []flow.FileInfo `json:"left_out"`
		}{c.Out, leftOut})
	}
	return nil
}

func printListing(g *globals, files []flow.FileInfo) error {
	if g.JSON {
		return printJSON(flow.FilesPage{Files: files})
	}
	if len(files) == 0 {
		progress("the workspace is empty")
		return nil
	}
	table := newTable("SIZE\tPATH")
	for _, file := range files {
		switch file.Kind {
		case flow.FileDir:
			fmt.Fprintf(table, "-\t%s/\n", quotePath(file.Path))
		case flow.FileLink:
			fmt.Fprintf(table, "-\t%s -> %s\n", quotePath(file.Path), quotePath(file.Target))
		default:
			fmt.Fprintf(table, "%d\t%s\n", file.Size, quotePath(file.Path))
		}
	}
	return table.Flush()
}

// quotePath keeps a name on one line, and from being taken as commands by a terminal.
func quotePath(name string) string {
	if strings.ContainsFunc(name, func(r rune) bool { return !strconv.IsPrint(r) }) {
		return strconv.Quote(name)
	}
	return name
}

// printFile gives a pipe the exact bytes, and a terminal only what is safe to show.
func printFile(ctx context.Context, g *globals, fleet *client.Client, query flow.FilesQuery, file flow.FileInfo) error {
	query.Content = true
	exact := !g.JSON && !term.IsTerminal(int(os.Stdout.Fd()))
	for piece, err := range fleet.Files(ctx, query) {
		if err == nil && exact {
			_, err = os.Stdout.Write(piece.Data)
		} else {
			file.Data = append(file.Data, piece.Data...)
		}
		if err != nil {
			return err
		}
	}
	if g.JSON {
		return printJSON(file)
	}
	_, err := fmt.Print(cli.Printable(string(file.Data)))
	return err
}
