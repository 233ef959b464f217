// Package replay records model calls as JSON lines, and answers later calls from such a file.
package replay

import (
	"crypto/sha256"
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/flowfleet/flowfleet/runtimes"
)

const formatVersion = 1

// A record is one line of a recording. It has a result or a failure, never both.
type record struct {
	Version int    `json:"version"`
	Digest  string `json:"digest"`
	// Request is for people to read. Only the digest is matched.
	Request jsontext.Value   `json:"request"`
	Result  *runtimes.Result `json:"result,omitzero"`
	Failure *failure         `json:"failure,omitzero"`
	// LatencyMS goes with the result.
	LatencyMS int64 `json:"latency_ms,omitzero"`
}

type failure struct {
	runtimes.Failure
	RetryAfterMS int64 `json:"retry_after_ms,omitzero"`
}

// encode returns a request as JSON, and its digest. The digest ignores spacing and the order of
// keys, which can differ in a tool's schema from one run to the next.
func encode(req *runtimes.Request) (request jsontext.Value, digest string, err error) {
	request, err = json.Marshal(req, jsontext.AllowInvalidUTF8(true))
	if err == nil {
		// Integers stay as written: as floats, two large seeds could be one.
		err = request.Canonicalize(jsontext.CanonicalizeRawInts(false), jsontext.AllowInvalidUTF8(true))
	}
	if err != nil {
		return nil, "", &runtimes.Failure{Code: runtimes.InvalidRequest, Message: "the request cannot be written as JSON: " + err.Error()}
	}
	return request, fmt.Sprintf("sha256:%x", sha256.Sum256(request)), nil
}
