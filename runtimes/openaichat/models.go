package openaichat

import (
	"context"
	"errors"
	"io"
	"net/http"

	"github.com/go-json-experiment/json"
)

// Models asks the server which models it serves, which costs no model call. It returns none, and
// no error, if the server keeps no list or answers to any name.
func (r *Runtime) Models(ctx context.Context) ([]string, error) {
	x, err := r.begin(ctx, "")
	if err != nil {
		return nil, err
	}
	defer x.end()

	body, err := x.send(http.MethodGet, r.modelsURL, nil)
	if e, ok := errors.AsType[*serverError](err); ok {
		switch e.status {
		case http.StatusNotFound, http.StatusMethodNotAllowed, http.StatusNotImplemented:
			return nil, nil
		}
	}
	if err != nil {
		return nil, x.explain(err)
	}
	data, err := io.ReadAll(io.LimitReader(body, maxSize))
	if err != nil {
		return nil, x.explain(err)
	}
	var list struct {
		Data []struct {
			ID      string `json:"id"`
			OwnedBy string `json:"owned_by"`
		} `json:"data"`
	}
	// Some servers leave out the envelope.
	if json.Unmarshal(data, &list, lenient) != nil && json.Unmarshal(data, &list.Data, lenient) != nil {
		return nil, x.explain(&formatError{text: string(data)})
	}
	if len(list.Data) == 1 && list.Data[0].OwnedBy == "llamacpp" {
		return nil, nil // it lists the file that it loaded, and ignores the name in a request
	}
	var names []string
	for _, model := range list.Data {
		names = append(names, model.ID)
	}
	return names, nil
}
