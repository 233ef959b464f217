package workspace_test

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"testing"

	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/harness/workspace"
	"github.com/flowfleet/flowfleet/internal/check"
)

// archive returns a tar archive to unpack in dir. A file whose Size is 1 holds "x".
func archive(t *testing.T, dir string, headers ...tar.Header) flow.File {
	var buf bytes.Buffer
	w := tar.NewWriter(&buf)
	for _, header := range headers {
		check.OK(t, w.WriteHeader(&header))
		if header.Size == 1 {
			_, err := w.Write([]byte("x"))
			check.OK(t, err)
		}
	}
	return flow.File{Path: dir, Data: buf.Bytes(), Tar: true}
}

func TestAttach(t *testing.T) {
	v := newVault(t)
	tree, err := workspace.Load(t.Context(), v, "")
	check.OK(t, err)
	ref, err := v.Put(t.Context(), []byte("uploaded"))
	check.OK(t, err)
	link := tar.Header{Name: "link", Typeflag: tar.TypeSymlink, Linkname: ".."}
	check.OK(t, tree.Attach(t.Context(), []flow.File{
		{Path: "bin/run", Ref: ref, Executable: true},
		archive(t, "in", tar.Header{Name: "./", Mode: 0o555}, tar.Header{Name: "./a/f", Size: 1, Mode: 0o4640}, link,
			tar.Header{Name: "hard", Typeflag: tar.TypeLink, Linkname: "./a/f"}),
	}))
	var listed []string
	for _, entry := range tree.Under(".") {
		listed = append(listed, fmt.Sprint(entry.Path, " ", entry.Mode, " ", entry.Size))
	}
	check.Equal(t, "entries", listed, []string{
		"bin drwxr-xr-x 0", "bin/run -rwxr-xr-x 8", "in drwxr-xr-x 0", "in/a drwxr-xr-x 0", "in/a/f -rw-r----- 1",
		"in/hard -rw-r----- 1", "in/link Lrwxrwxrwx 0",
	})
	state := tree.State()
	data, err := fs.ReadFile(v.open(t, state).FS(), "in/link/bin/run")
	check.OK(t, err)
	check.Equal(t, "content", string(data), "uploaded")

	for reason, file := range map[string]flow.File{
		`"../f" leads out`:                   archive(t, "in", tar.Header{Name: "../f"}),
		`"/f" leads out`:                     archive(t, ".", tar.Header{Name: "/f"}),
		`"link" would have to be both`:       archive(t, ".", link, tar.Header{Name: "link/f"}),
		`"in/link" would have to be both`:    {Path: "in/link/f"},
		`"bin" would have to be both`:        {Path: "bin"},
		`"dev" is not a file`:                archive(t, ".", tar.Header{Name: "dev", Typeflag: tar.TypeChar}),
		"at most 512 MiB":                    archive(t, ".", tar.Header{Name: "f", Size: 1 << 40}),
		`ends in the middle of "f"`:          archive(t, ".", tar.Header{Name: "f", Size: 9}),
		"is not a whole, uncompressed tar a": {Path: ".", Data: []byte("text"), Tar: true},
	} {
		refusal, _ := errors.AsType[workspace.Refusal](tree.Attach(t.Context(), []flow.File{file}))
		wantError(t, refusal, reason)
		check.Equal(t, "state", tree.State(), state)
	}
}
