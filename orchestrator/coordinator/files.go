package coordinator

import (
	"cmp"
	"context"
	"fmt"
	"hash/crc32"
	"io/fs"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/flowfleet/flowfleet/bus"
	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/harness/workspace"
)

// pieceBytes of a file fit in a reply even from a server with a small max_payload. It divides a chunk.
const pieceBytes = workspace.ChunkBytes / 8

func (c *Coordinator) files(ctx context.Context, call *bus.Call, q flow.FilesQuery) error {
	if q.Path = cmp.Or(q.Path, "."); flow.CheckPath(q.Path) != nil {
		return flow.Errorf(flow.CodeInvalidRequest, "path %v", flow.CheckPath(q.Path))
	}
	run, err := c.findRun(ctx, call, q.RunID)
	if err != nil {
		return err
	}
	if run.Request.Workspace != "" {
		return flow.Errorf(flow.CodeInvalidRequest, "the run used the workspace %q, whose files stay on the workers", run.Request.Workspace)
	}
	state, err := c.workspaceOf(ctx, run)
	if err != nil {
		return err
	}
	at, err := parseFileCursor(q.After, state)
	if err != nil {
		return err
	}
	key := listingKey{c.store, run.Tenant, run.Session, state, q.Path, q.Content}
	list, err := c.listings.take(ctx, key)
	if err != nil {
		return err
	}
	if len(list.entries) == 0 && q.Path != "." {
		return flow.Errorf(flow.CodeInvalidRequest, "the workspace has nothing at %q", q.Path)
	}

	page := bus.NewPage[flow.FileInfo](call)
	if err := list.fill(ctx, page, &at); err != nil {
		return err
	}
	reply := flow.FilesPage{Files: page.Items, More: page.Full}
	if reply.More {
		reply.Next = at.String()
		c.listings.keep(list)
	}
	call.Reply(reply)
	return nil
}

// workspaceOf returns the state in which a run left its files, or has them so far.
func (c *Coordinator) workspaceOf(ctx context.Context, run *flow.Run) (string, error) {
	done, err := c.store.Done(ctx, run.Tenant, run.ID())
	if err != nil {
		return "", err
	}
	if done != nil {
		return done.Workspace, nil
	}
	state, err := c.sessions.State(ctx, run)
	if err != nil {
		return "", err
	}
	return state.Workspace, nil
}

// A fileCursor is a place in the listing of one state of a workspace.
type fileCursor struct {
	version       uint32
	entry, offset uint32
}

const fileCursorFormat = "%x.%d.%d"

func (c fileCursor) String() string {
	return fmt.Sprintf(fileCursorFormat, c.version, c.entry, c.offset)
}

func parseFileCursor(text, state string) (c fileCursor, err error) {
	version := crc32.ChecksumIEEE([]byte(state))
	if text == "" {
		return fileCursor{version: version}, nil
	}
	if _, err := fmt.Sscanf(text, fileCursorFormat, &c.version, &c.entry, &c.offset); err != nil || c.offset%pieceBytes != 0 {
		return c, flow.Errorf(flow.CodeInvalidRequest, "after must be the next of an earlier page")
	}
	if c.version != version {
		return c, flow.Errorf(flow.CodeUnavailable, "the workspace has changed since the first page; start again")
	}
	return c, nil
}

// fill adds to a page from a cursor on, and moves that to the first thing that did not fit.
func (l *listing) fill(ctx context.Context, page *bus.Page[flow.FileInfo], at *fileCursor) error {
	for packs := l.tree.Reader(); int(at.entry) < len(l.entries); {
		entry := l.entries[at.entry]
		file := describeFile(entry)
		if offset := int64(at.offset); l.key.content && offset < entry.Size {
			chunk, err := packs.Read(ctx, entry.Chunks[offset/workspace.ChunkBytes])
			if err != nil {
				return err
			}
			rest := chunk[offset%workspace.ChunkBytes:]
			file.Offset, file.Data = offset, slices.Clone(rest[:min(len(rest), pieceBytes)])
		}
		if !page.Add(file) {
			break
		}
		if at.offset += pieceBytes; !l.key.content || int64(at.offset) >= entry.Size {
			at.entry, at.offset = at.entry+1, 0
		}
	}
	return nil
}

func describeFile(entry *workspace.Entry) flow.FileInfo {
	file := flow.FileInfo{Path: asText(entry.Path), Size: entry.Size, Target: asText(entry.Target)}
	switch entry.Mode.Type() {
	case fs.ModeDir:
		file.Kind = flow.FileDir
	case fs.ModeSymlink:
		file.Kind = flow.FileLink
	default:
		file.Kind, file.Executable = flow.FileRegular, entry.Mode&0o100 != 0
	}
	return file
}

// asText writes the bytes of a name that are not UTF-8 as %XX, so that two names stay two.
func asText(name string) string {
	var text strings.Builder
	for name != "" {
		r, size := utf8.DecodeRuneInString(name)
		if r == utf8.RuneError && size == 1 {
			fmt.Fprintf(&text, "%%%02X", name[0])
		} else {
			text.WriteRune(r)
		}
		name = name[size:]
	}
	return text.String()
}
