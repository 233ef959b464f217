package httpapi

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Models asks the server which models it serves, which costs no model call. It returns none, and
// no error, if the server keeps no list or answers to any name.
func (c *Client) Models(ctx context.Context) ([]string, error) {
	var list modelList
	if err := Get(ctx, c, c.protocol.ModelsPath, &list); err != nil {
		return nil, err
	}
	if len(list) == 1 && list[0].OwnedBy == "llamacpp" {
		return nil, nil // it lists the file that it loaded, and ignores the name in a request
	}
	var names []string
	for _, model := range list {
		names = append(names, model.ID)
	}
	return names, nil
}

type modelList []listedModel

type listedModel struct {
	ID      string `json:"id"`
	OwnedBy string `json:"owned_by"`
}

func (l *modelList) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	envelope := struct {
		Data *[]listedModel `json:"data"`
	}{(*[]listedModel)(l)}
	if dec.PeekKind() == '[' { // some servers leave it out
		return json.UnmarshalDecode(dec, envelope.Data)
	}
	return json.UnmarshalDecode(dec, &envelope)
}

// Get reads the JSON at a path, which is relative to the base URL and may have a query. It leaves
// out as it is if the server has nothing there.
func Get[T any](ctx context.Context, c *Client, path string, out *T) error {
	x, err := c.begin(ctx, "")
	if err != nil {
		return err
	}
	defer x.end()

	path, query, _ := strings.Cut(path, "?")
	target := c.base.JoinPath(path)
	target.RawQuery = strings.Trim(target.RawQuery+"&"+query, "&")
	body, err := x.send(http.MethodGet, target.String(), nil)
	if e, ok := errors.AsType[*ServerError](err); ok {
		switch e.status {
		case http.StatusNotFound, http.StatusMethodNotAllowed, http.StatusNotImplemented:
			return nil
		}
	}
	if err != nil {
		return x.explain(err)
	}
	data, err := io.ReadAll(io.LimitReader(body, maxSize))
	if err != nil {
		return x.explain(err)
	}
	if json.Unmarshal(data, out, Lenient) != nil {
		return x.explain(Foreign(data))
	}
	return nil
}
