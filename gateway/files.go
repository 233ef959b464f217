package gateway

import (
	"mime"
	"net/http"
	"path"
	"strconv"

	"github.com/flowfleet/flowfleet/flow"
)

func listFiles(c *call) error {
	var page flow.FilesPage
	for file, err := range c.fleet.Files(c.ctx, flow.FilesQuery{RunID: c.runID()}) {
		if err != nil {
			return err
		}
		page.Files = append(page.Files, file)
	}
	return c.reply(page, nil)
}

// getFile sends a file as a download. A model wrote it, so a browser must not show it in our origin.
func getFile(c *call) error {
	name, begun := c.r.PathValue("path"), false
	for piece, err := range c.fleet.Files(c.ctx, flow.FilesQuery{RunID: c.runID(), Path: name, Content: true}) {
		switch {
		case err != nil && begun:
			panic(http.ErrAbortHandler) // it is too late for a status
		case err != nil:
			return err
		case piece.Path != name || piece.Kind != flow.FileRegular:
			return flow.Errorf(flow.CodeInvalidRequest, "%.200q is not a file", name)
		case !begun:
			begun = true
			c.w.Header().Set("Content-Type", "application/octet-stream")
			c.w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": path.Base(name)}))
			c.w.Header().Set("Content-Length", strconv.FormatInt(piece.Size, 10))
		}
		write(c.w, piece.Data)
	}
	return nil
}
