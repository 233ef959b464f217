package main

import (
	"cmp"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"path"

	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/harness/sandbox"
)

// extract copies a workspace's files into dir. A model chose their names, so it replaces nothing,
// writes nothing outside dir, and leaves out the links that lead there, which it returns.
func extract(files iter.Seq2[flow.FileInfo, error], dir string) (leftOut []flow.FileInfo, err error) {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	defer root.Close() //nolint:errcheck // It holds no data.
	if there, err := fs.ReadDir(root.FS(), "."); err != nil || len(there) > 0 {
		return nil, cmp.Or(err, fmt.Errorf("%s is not empty; name a new directory", dir))
	}
	var links []flow.FileInfo
	for file, err := range files {
		if err == nil {
			err = root.MkdirAll(path.Dir(file.Path), 0o777)
		}
		switch {
		case err != nil:
		case file.Kind == flow.FileLink:
			links = append(links, file)
		case file.Kind == flow.FileDir:
			err = root.MkdirAll(file.Path, 0o777)
		default:
			err = writePiece(root, file)
		}
		if err != nil {
			return nil, err
		}
	}
	return makeLinks(root, links)
}

func writePiece(root *os.Root, piece flow.FileInfo) error {
	flags, mode := os.O_WRONLY|os.O_APPEND, fs.FileMode(0o666)
	if piece.Offset == 0 {
		flags |= os.O_CREATE | os.O_EXCL
	}
	if piece.Executable {
		mode = 0o777
	}
	file, err := root.OpenFile(piece.Path, flags, mode)
	if err != nil {
		return err
	}
	_, err = file.Write(piece.Data)
	return cmp.Or(err, file.Close())
}

// makeLinks judges the links once all are there, since one may lead out by way of another.
func makeLinks(root *os.Root, links []flow.FileInfo) (leftOut []flow.FileInfo, err error) {
	for _, link := range links {
		if err := root.Symlink(link.Target, link.Path); err != nil {
			return nil, err
		}
	}
	for _, link := range links {
		if _, err := sandbox.Follow(root.FS(), link.Path); err != nil {
			leftOut = append(leftOut, link)
		}
	}
	for _, link := range leftOut {
		if err := root.Remove(link.Path); err != nil {
			return nil, err
		}
	}
	return leftOut, nil
}
