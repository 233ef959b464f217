package client

import (
	"context"
	"iter"

	"github.com/flowfleet/flowfleet/flow"
)

// Files yields what is in a run's workspace. With its content, a large file comes as several
// pieces in a row. If the workspace changes meanwhile, the error is retryable.
func (c *Client) Files(ctx context.Context, q flow.FilesQuery) iter.Seq2[flow.FileInfo, error] {
	return func(yield func(flow.FileInfo, error) bool) {
		for query, more := q, true; more; {
			page, err := call[flow.FilesPage](ctx, c, flow.VerbFiles, query)
			if err != nil {
				yield(flow.FileInfo{}, err)
				return
			}
			for _, file := range page.Files {
				if !yield(file, nil) {
					return
				}
			}
			query.After, more = page.Next, page.More
		}
	}
}
