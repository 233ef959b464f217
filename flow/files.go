package flow

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"
)

// The limits on a session's workspace. Directories and links count as entries.
const (
	MaxWorkspaceBytes   = 512 << 20
	MaxWorkspaceEntries = 100_000
	MaxPathBytes        = 1024
	maxFileNameBytes    = 255
)

// A File is put into a run's workspace before the run starts. It replaces any file of its path.
type File struct {
	// Path is relative to the workspace, with slashes.
	Path string `json:"path"`
	Data []byte `json:"data,omitempty"`
	// Ref names an upload, in place of Data.
	Ref        string `json:"ref,omitempty"`
	Executable bool   `json:"executable,omitzero"`
	// Tar means that the content is a tar archive, to be unpacked into the directory Path, which
	// may be ".". That is the way to attach many files.
	Tar bool `json:"tar,omitzero"`
}

func validateFiles(files []File) error {
	if len(files) > MaxWorkspaceEntries {
		return Errorf(CodeTooLarge, "files has %d entries, and the limit is %d", len(files), MaxWorkspaceEntries)
	}
	for i, file := range files {
		switch err := CheckPath(file.Path); {
		case err != nil:
			return Errorf(CodeInvalidRequest, "files[%d].path %v", i, err)
		case file.Path == "." && !file.Tar:
			return Errorf(CodeInvalidRequest, "files[%d].path must name a file", i)
		case file.Ref != "" && len(file.Data) > 0:
			return Errorf(CodeInvalidRequest, "files[%d] has both data and ref", i)
		}
	}
	return nil
}

// CheckPath says why a path cannot name something in a workspace. Its error follows the path.
func CheckPath(path string) error {
	if len(path) > MaxPathBytes {
		return fmt.Errorf("is longer than %d bytes", MaxPathBytes)
	}
	if !fs.ValidPath(strings.ToValidUTF8(path, "?")) || strings.ContainsRune(path, 0) {
		return errors.New(`must be relative, such as "src/main.go", with no NUL and no part that is empty, "." or ".."`)
	}
	for name := range strings.SplitSeq(path, "/") {
		if len(name) > maxFileNameBytes {
			return fmt.Errorf("has a name longer than %d bytes", maxFileNameBytes)
		}
	}
	return nil
}

// A FilesQuery asks for a run's workspace: as it is now, or as the run left it.
type FilesQuery struct {
	RunID string `json:"run_id"`
	// Path narrows the answer to a file, or to a directory and all that is in it.
	Path string `json:"path,omitempty"`
	// Content asks for the files' data too. They then come in the order that is cheapest to read,
	// and not by path.
	Content bool `json:"content,omitzero"`
	// After is the Next of the page before.
	After string `json:"after,omitempty"`
}

// A FilesPage answers a [FilesQuery].
type FilesPage struct {
	Files []FileInfo `json:"files"`
	Next  string     `json:"next,omitempty"`
	More  bool       `json:"more"`
}

// A FileInfo describes something in a workspace. With its content, a large file comes as several
// in a row.
type FileInfo struct {
	Path       string   `json:"path"`
	Kind       FileKind `json:"kind"`
	Size       int64    `json:"size"`
	Executable bool     `json:"executable,omitzero"`
	// Target is where a link points, which may be anywhere.
	Target string `json:"target,omitempty"`
	// Data is the file's content from Offset.
	Offset int64  `json:"offset,omitzero"`
	Data   []byte `json:"data,omitempty"`
}

// Clip returns the whole of f, since part of a name or of a file would be a wrong one.
func (f FileInfo) Clip(int) FileInfo { return f }

// FileKind says what a workspace's entry is.
type FileKind string

// The kinds of entry.
const (
	FileRegular FileKind = "file"
	FileDir     FileKind = "dir"
	FileLink    FileKind = "link"
)

// A Capability is one line of a sandbox's ledger: what a command was granted and what came of it,
// or only what a tool was denied.
type Capability struct {
	// Sandbox is "landlock" or "off".
	Sandbox string `json:"sandbox,omitempty"`
	// Read, Write and TCPPorts are the grants beyond the workspace and the system's programs.
	Read     []string `json:"read,omitempty"`
	Write    []string `json:"write,omitempty"`
	TCPPorts []uint16 `json:"tcp_ports,omitempty"`
	MemoryMB int64    `json:"memory_mb,omitzero"`

	ExitCode *int `json:"exit_code,omitzero"`
	// Exceeded names the limit for which the command was killed.
	Exceeded string   `json:"exceeded,omitempty"`
	Denied   []string `json:"denied,omitempty"`
}
