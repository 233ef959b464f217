package main

import (
	"archive/tar"
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/flowfleet/flowfleet/bus/client"
	"github.com/flowfleet/flowfleet/flow"
)

// archiveBytes is about how much goes in one archive, which a worker holds in memory. A file larger
// than that goes alone.
const archiveBytes = 32 << 20

// attachFlags put files into a run's workspace.
type attachFlags struct {
	Attach []string `placeholder:"PATH" sep:"none" help:"A file or directory to copy into the workspace, under its own name; . gives what is in it. May be repeated."`
}

// attach reads the files into a request, once it knows that all of them fit. The client uploads
// whatever is too large for a message.
func (f *attachFlags) attach(_ context.Context, _ *client.Client, req *flow.Request) error {
	found := inventory{names: map[string]bool{}}
	for _, path := range f.Attach {
		if err := found.addTree(path); err != nil {
			return fmt.Errorf("--attach: %w", err)
		}
	}
	var parcel parcel
	for _, item := range found.items {
		if err := parcel.add(item); err != nil {
			return fmt.Errorf("--attach: %s: %w", item.source, err)
		}
	}
	err := parcel.seal()
	req.Files = parcel.files
	return err
}

// An item is something on this machine, and what it is to be in the workspace.
type item struct {
	source string
	header *tar.Header
}

type inventory struct {
	items []item
	names map[string]bool
	bytes int64
}

// addTree follows path if it is a link, and keeps the links inside it as links.
func (v *inventory) addTree(path string) error {
	top, err := filepath.EvalSymlinks(path)
	if err != nil || path == "" {
		return fmt.Errorf("cannot find %q", path)
	}
	base := filepath.Base(path)
	if base == ".." || base == "/" {
		base = "."
	}
	return filepath.Walk(top, func(source string, info fs.FileInfo, err error) error {
		if err != nil {
			return err
		}
		rest, err := filepath.Rel(top, source)
		switch kind := info.Mode().Type(); {
		case err != nil:
			return err
		case source != top && info.IsDir() && (info.Name() == ".fleet" || info.Name() == soloData):
			return fs.SkipDir // a fleet's store, with every session in it
		case kind&^(fs.ModeDir|fs.ModeSymlink) == 0:
			return v.add(source, filepath.ToSlash(filepath.Join(base, rest)), info)
		case source == top:
			return fmt.Errorf("%s is neither a regular file nor a directory", path)
		}
		progress("leaving out %q, which is not a regular file", source)
		return nil
	})
}

func (v *inventory) add(source, name string, info fs.FileInfo) (err error) {
	header := &tar.Header{Name: name, Mode: int64(info.Mode().Perm()), ModTime: info.ModTime()}
	switch {
	case info.IsDir():
		header.Typeflag, header.ModTime = tar.TypeDir, time.Time{}
	case info.Mode().IsRegular():
		header.Typeflag, header.Size = tar.TypeReg, info.Size()
	default:
		header.Typeflag = tar.TypeSymlink
		if header.Linkname, err = os.Readlink(source); err != nil {
			return err
		}
	}
	v.items, v.bytes = append(v.items, item{source, header}), v.bytes+header.Size
	switch err := flow.CheckPath(name); {
	case err != nil:
		return fmt.Errorf("the path %.100q %w", name, err)
	case v.names[name] && !info.IsDir():
		return fmt.Errorf("two files would both be %q in the workspace", name)
	case header.Size > flow.MaxBlobBytes:
		return fmt.Errorf("%s is larger than the %d MiB that one attached file may be", source, flow.MaxBlobBytes>>20)
	case len(v.items) > flow.MaxWorkspaceEntries || v.bytes > flow.MaxWorkspaceBytes:
		return fmt.Errorf("a workspace may hold at most %d files and directories, and %d MiB", flow.MaxWorkspaceEntries, flow.MaxWorkspaceBytes>>20)
	}
	v.names[name] = true
	return nil
}

// A parcel packs items into the files of a request.
type parcel struct {
	files   []flow.File
	archive *tar.Writer
	packed  *bytes.Buffer
}

func (p *parcel) add(it item) error {
	var data []byte
	if it.header.Typeflag == tar.TypeReg {
		var err error
		if data, err = os.ReadFile(it.source); err != nil {
			return err
		}
		it.header.Size = int64(len(data))
	}
	if len(data) > archiveBytes {
		p.files = append(p.files, flow.File{Path: it.header.Name, Data: data, Executable: it.header.Mode&0o100 != 0})
		return nil
	}
	if p.archive == nil {
		p.packed = new(bytes.Buffer)
		p.archive = tar.NewWriter(p.packed)
	}
	if err := p.archive.WriteHeader(it.header); err != nil {
		return err
	}
	if _, err := p.archive.Write(data); err != nil || p.packed.Len() < archiveBytes {
		return err
	}
	return p.seal()
}

// seal ends the archive in hand, if there is one.
func (p *parcel) seal() error {
	if p.archive == nil {
		return nil
	}
	err := p.archive.Close()
	p.files, p.archive = append(p.files, flow.File{Path: ".", Data: p.packed.Bytes(), Tar: true}), nil
	return err
}
