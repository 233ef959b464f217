package tools

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"
)

// maxEditBytes is the size of the largest file that edit_file reads or makes.
const maxEditBytes = 16 << 20

var errTooLargeToEdit = fmt.Errorf("edit_file is for files of up to %d MiB", maxEditBytes>>20)

type editFileArgs struct {
	Path       string `json:"path" jsonschema:"the file, relative to the workspace"`
	OldText    string `json:"old_text" jsonschema:"the exact text to replace, with enough around it to occur only once"`
	NewText    string `json:"new_text" jsonschema:"what to put in its place"`
	ReplaceAll bool   `json:"replace_all,omitzero" jsonschema:"replace old_text wherever it occurs"`
}

func editFile(ctx context.Context, call Call, args editFileArgs) (string, error) {
	if args.OldText == "" {
		return "", errors.New("old_text cannot be empty; write_file makes a new file")
	}
	box, name, err := destination(call, args.Path)
	if err != nil {
		return "", err
	}
	files := box.FS()
	if _, info, err := locate(files, name); err != nil {
		return "", err
	} else if info.Size() > maxEditBytes {
		return "", fileError(name, errTooLargeToEdit)
	}
	data, err := fs.ReadFile(files, name)
	if err != nil {
		return "", fileError(name, err)
	}
	text, count, err := args.apply(string(data))
	if err == nil {
		err = box.WriteFile(ctx, name, []byte(text))
	}
	switch {
	case err != nil:
		return "", fileError(name, err)
	case count == 1:
		return "made 1 replacement in " + name, nil
	}
	return fmt.Sprintf("made %d replacements in %s", count, name), nil
}

func (args editFileArgs) apply(text string) (edited string, count int, err error) {
	from, to := args.OldText, args.NewText
	// Models write \n, whatever the file's lines end in.
	if crlf := strings.Count(text, "\r\n"); crlf > 0 && crlf == strings.Count(text, "\n") && !strings.Contains(from, "\r") {
		toCRLF := strings.NewReplacer("\r\n", "\r\n", "\n", "\r\n")
		from, to = toCRLF.Replace(from), toCRLF.Replace(to)
	}
	switch count = strings.Count(text, from); {
	case count == 0:
		return "", 0, errors.New("does not contain old_text, which must match exactly, white space included")
	case !args.ReplaceAll && strings.Index(text, from) != strings.LastIndex(text, from):
		return "", 0, errors.New("contains old_text more than once; include more of what is around it, or set replace_all")
	case len(text)+count*(len(to)-len(from)) > maxEditBytes:
		return "", 0, errTooLargeToEdit
	}
	return strings.ReplaceAll(text, from, to), count, nil
}
