package gateway

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"

	"golang.org/x/sync/semaphore"

	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/internal/check"
)

func TestLargeBodiesTakeTurnsAndSmallOnesPass(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		reading := semaphore.NewWeighted(maxReadingBytes)
		decode := func(body io.Reader) (text string, err error) {
			r := httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/", body)
			_, err = (&call{w: httptest.NewRecorder(), r: r, ctx: t.Context(), reading: reading}).decode(&text)
			return text, err
		}
		large := strings.Repeat("x", 2*smallBodyBytes)
		rest, sender := io.Pipe()
		for range maxReadingBytes / maxBodyBytes {
			go decode(io.MultiReader(strings.NewReader(large), rest)) //nolint:errcheck // it is cut off
		}
		synctest.Wait()

		_, err := decode(strings.NewReader(`"small"`))
		check.OK(t, err)
		_, err = decode(strings.NewReader(`"` + large + `"`))
		check.Equal(t, "refused for want of a turn", flow.HasCode(err, flow.CodeUnavailable), true)

		sender.CloseWithError(context.Canceled)
		text, err := decode(strings.NewReader(`"` + large + `"`))
		check.OK(t, err)
		check.Equal(t, "the body is whole", text == large, true)
	})
}
