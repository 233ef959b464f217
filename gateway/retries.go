package gateway

import (
	"crypto/sha256"
	"encoding/hex"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/gateway/openai"
)

// keyedRunID returns the run id that a request's Idempotency-Key stands for, if it has one.
func keyedRunID(r *http.Request) string {
	key := r.Header.Get("Idempotency-Key")
	if key == "" {
		return ""
	}
	sum := sha256.Sum256([]byte(key))
	return "key-" + hex.EncodeToString(sum[:16])
}

// nameRun sets the headers that name a request's run. OpenAI's SDKs show the second in their errors.
func nameRun(w http.ResponseWriter, runID string) {
	w.Header().Set("X-Fleet-Run-Id", runID)
	w.Header().Set("X-Request-Id", runID)
}

const (
	// retryWindow is longer than any SDK waits before it sends a request again.
	retryWindow = time.Minute
	// maxUnanswered bounds memory. Past it, SDKs' retries are refused.
	maxUnanswered = 100_000
)

// A fingerprint is the same for a request and its retries.
type fingerprint struct {
	tenant string
	body   [sha256.Size]byte
}

func fingerprintOf(tenant string, body []byte) fingerprint {
	return fingerprint{tenant: tenant, body: sha256.Sum256(body)}
}

// An attempt is a request whose client went away, or was told to try again.
type attempt struct {
	runID     string
	cancelled bool
}

// unanswered remembers recent attempts. SDKs retry by themselves and send no Idempotency-Key, so
// without it a timeout or a lost reply would start a second run.
type unanswered struct {
	mu       sync.Mutex
	attempts map[fingerprint][]*attempt
	count    int
}

func (u *unanswered) add(mark fingerprint, a attempt) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.count == maxUnanswered {
		return
	}
	if u.attempts == nil {
		u.attempts = map[fingerprint][]*attempt{}
	}
	u.attempts[mark] = append(u.attempts[mark], &a)
	u.count++
	time.AfterFunc(retryWindow, func() { u.take(mark, func(other *attempt) bool { return other == &a }) })
}

// take removes and returns the oldest attempt that is wanted, if there is one.
func (u *unanswered) take(mark fingerprint, wanted func(*attempt) bool) *attempt {
	u.mu.Lock()
	defer u.mu.Unlock()
	queue := u.attempts[mark]
	i := slices.IndexFunc(queue, wanted)
	if i < 0 {
		return nil
	}
	found := queue[i]
	if u.attempts[mark] = slices.Delete(queue, i, i+1); len(queue) == 1 {
		delete(u.attempts, mark)
	}
	u.count--
	return found
}

// resume returns the id of the run that a request is a retry for. It returns none if a new run is
// safe, and an error if that could repeat an effect.
func (u *unanswered) resume(c *chat, mark fingerprint) (runID string, err error) {
	retries := c.r.Header.Get("X-Stainless-Retry-Count") // OpenAI's SDKs count; other clients do not
	if retries == "0" {
		return "", nil
	}
	earlier := u.take(mark, func(*attempt) bool { return true })
	switch {
	case earlier == nil && retries == "":
		return "", nil
	case earlier == nil:
		return "", unsafeRetry("", "an earlier try of this request may have started a run")
	case !earlier.cancelled:
		return earlier.runID, nil
	}

	outcome, err := c.fleet.Handle(earlier.runID).Wait(c.ctx)
	switch {
	case flow.HasCode(err, flow.CodeUnknownRun):
		return "", nil
	case err != nil:
		u.add(mark, *earlier)
		return "", err
	case outcome.Status != flow.StatusCancelled:
		return earlier.runID, nil // it ended by itself, and its answer is still owed
	case outcome.ToolCallsMade == 0 && c.run.Session == "":
		return "", nil
	}
	return "", unsafeRetry(earlier.runID, "the same request was given up a moment ago, and its run may have had effects")
}

func unsafeRetry(runID, why string) error {
	err := openai.Errorf(http.StatusPreconditionRequired, "unsafe_retry",
		"%s. Send it again to run it anew; with an Idempotency-Key, a retry gets the first run's answer", why)
	err.RunID = runID
	return err
}
