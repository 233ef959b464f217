package workspace

import (
	"archive/tar"
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"path"
	"path/filepath"
	"strings"
	"time"

	"github.com/flowfleet/flowfleet/flow"
)

// Attach adds a request's files to the tree. It needs no directory.
func (t *Tree) Attach(ctx context.Context, files []flow.File) error {
	a := attachment{tree: t, packs: t.packer(ctx), changed: changes{}, now: time.Now()}
	for _, file := range files {
		if err := a.addFile(ctx, file); err != nil {
			return err
		}
	}
	return t.commit(ctx, a.changed, a.packs)
}

type attachment struct {
	tree    *Tree
	packs   *packer
	changed changes
	usage   usage
	now     time.Time
}

func (a *attachment) addFile(ctx context.Context, file flow.File) (err error) {
	if file.Ref != "" {
		if file.Data, err = a.tree.blobs.Get(ctx, file.Ref); err != nil {
			return err
		}
	}
	content := bytes.NewReader(file.Data)
	if file.Tar {
		return a.unpack(ctx, file.Path, tar.NewReader(content))
	}
	header := &tar.Header{Typeflag: tar.TypeReg, Name: file.Path, Size: content.Size(), Mode: 0o644, ModTime: a.now}
	if file.Executable {
		header.Mode = 0o755
	}
	return a.add(ctx, header, content)
}

func (a *attachment) unpack(ctx context.Context, dir string, archive *tar.Reader) error {
	for {
		header, err := archive.Next()
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return refusef("the archive for %q is not a whole, uncompressed tar archive: %v", dir, err)
		case header.Typeflag == tar.TypeXGlobalHeader:
			continue
		case !filepath.IsLocal(header.Name):
			return refusef("%.100q leads out of its archive", header.Name)
		}
		if header.Name = path.Join(dir, header.Name); header.Typeflag == tar.TypeLink {
			header.Linkname = path.Join(dir, header.Linkname)
		}
		if header.Name == "." {
			continue
		}
		if err := a.add(ctx, header, archive); errors.Is(err, io.ErrUnexpectedEOF) {
			return refusef("the archive for %q ends in the middle of %.100q", dir, header.Name)
		} else if err != nil {
			return err
		}
	}
}

func (a *attachment) add(ctx context.Context, header *tar.Header, content io.Reader) error {
	if err := a.usage.add(header.Name, header.Size); err != nil {
		return err
	}
	entry := &Entry{Path: header.Name, Mode: fs.FileMode(header.Mode).Perm()}
	switch linked := a.changed[header.Linkname]; {
	case header.Typeflag == tar.TypeReg:
		entry.Modified = header.ModTime.UnixNano()
		if err := a.packs.fill(ctx, entry, content); err != nil {
			return err
		}
	case header.Typeflag == tar.TypeDir:
		entry.Mode |= fs.ModeDir
	case header.Typeflag == tar.TypeSymlink && linkable(header.Linkname):
		entry.Mode, entry.Target = linkMode, header.Linkname
	case header.Typeflag == tar.TypeLink && linked != nil:
		*entry = *linked
		entry.Path = header.Name
	default:
		return refusef("%.100q is not a file, a directory or a valid link", header.Name)
	}
	entry.Mode |= ownerRights(entry.Mode)
	return a.place(entry)
}

func linkable(target string) bool {
	return target != "" && len(target) < flow.MaxPathBytes && !strings.ContainsRune(target, 0)
}

// place puts an entry in, with any directories that it needs. Nothing is put through a link.
func (a *attachment) place(entry *Entry) error {
	at := func(path string) *Entry { return cmp.Or(a.changed[path], a.tree.entries[path]) }
	if old := at(entry.Path); old != nil && old.Mode.IsDir() != entry.Mode.IsDir() {
		return refusef("%.100q would have to be both a file and a directory", entry.Path)
	}
	a.changed[entry.Path] = entry
	dir := path.Dir(entry.Path)
	if parent := at(dir); dir == "." || parent != nil && parent.Mode.IsDir() {
		return nil
	}
	if err := a.usage.add(dir, 0); err != nil {
		return err
	}
	return a.place(&Entry{Path: dir, Mode: fs.ModeDir | 0o755})
}
