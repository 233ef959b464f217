package apitest

import (
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"github.com/flowfleet/flowfleet/runtimes"
)

// rewrites checks that a body is the same whether or not a scratch holds the one before, as a
// conversation grows, shrinks, is edited in place and gets another model or limit.
func (a API) rewrites(t *testing.T, reply string) {
	body := func(req runtimes.Request, scratch *runtimes.Scratch) (sent string) {
		req.Scratch, req.BeforeSend = scratch, func(p runtimes.Payload) error {
			sent = string(p.Body)
			return nil
		}
		if _, err := a.Call(t, &req, strings.NewReader(reply)); err != nil {
			t.Fatal(err)
		}
		return sent
	}
	random, req, scratch := rand.New(rand.NewPCG(1, 2)), runtimes.Request{Model: "m"}, new(runtimes.Scratch) //nolint:gosec // seeded on purpose
	for step := range 1000 {
		switch n, change := len(req.Messages), random.IntN(10); {
		case change == 0:
			req.Messages = req.Messages[:random.IntN(n+1)]
		case change == 1:
			req.Model = "m" + strconv.Itoa(random.IntN(2))
		case change == 3:
			req.MaxOutputTokens = 1 << random.IntN(12)
		case change == 2 && n > 0:
			req.Messages[random.IntN(n)].Content[0].Text += "!"
		default:
			req.Messages = append(req.Messages, someMessage(random))
		}
		if got, want := body(req, scratch), body(req, nil); got != want {
			t.Fatalf("step %d wrote\n%s\nand not\n%s", step, got, want)
		}
	}
}

func someMessage(random *rand.Rand) runtimes.Message {
	roles := []runtimes.Role{runtimes.RoleSystem, runtimes.RoleUser, runtimes.RoleAssistant, runtimes.RoleTool, runtimes.RoleTool}
	texts, id := []string{"", " ", "a", `"b"`}, "id"+strconv.Itoa(random.IntN(3))
	m := runtimes.Message{Role: roles[random.IntN(len(roles))], Content: runtimes.Content{{Type: runtimes.PartText, Text: texts[random.IntN(len(texts))]}}}
	switch more := random.IntN(2) == 0; {
	case m.Role == runtimes.RoleAssistant && more:
		m.ToolCalls = Calls(id, "f", `{"x":1}`)
	case m.Role == runtimes.RoleTool:
		if m.ToolCallID = id; more {
			m.Content = append(m.Content, runtimes.Image("image/png", []byte{1}))
		}
	}
	return m
}
