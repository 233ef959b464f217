package openai

import (
	"cmp"
	"strings"

	"github.com/flowfleet/flowfleet/flow"
)

// An Answer turns a run's events into text that only grows, which is all that OpenAI's stream can
// express. A run can take text back: a call breaks off and is made again, or a reply is vetoed. If
// what follows starts with the same words, the stream goes on where it was. If not, it has to fail.
type Answer struct {
	// sent is the text of this step that the client has. The run stands by sent[:standing], and
	// stood by sent[:beforeCall] when its latest call began.
	sent                 []byte
	standing, beforeCall int
	// earlier is the text of the latest step before this one that had any.
	earlier string
	// retracted stops reasoning, which cannot be compared as it is not stored.
	retracted, reasoned bool
}

func errRetracted() *Error {
	return Unanswered("answer_retracted", "the run withdrew the text sent so far, as its model call was cut off or its reply was rejected; discard that text")
}

// Add returns what an event adds to the stream.
func (a *Answer) Add(event *flow.Event) (Delta, error) {
	switch event.Type {
	case flow.EventProviderRequest:
		if event.Purpose == flow.PurposeGrace && a.standing == len(a.sent) {
			a.nextStep() // a run's last words follow whatever it had said
		}
		a.beforeCall = a.standing
	case flow.EventProviderRequestEnd:
		if event.Outcome.Call != flow.CallCompleted {
			a.standing, a.retracted = a.beforeCall, a.reasoned
		}
	case flow.EventSteer:
		if flow.SteerKind(event.Reason) != flow.SteerContinue {
			a.standing, a.retracted = 0, a.reasoned
		}
	case flow.EventToolCallStart, flow.EventApprovalRequired:
		if a.standing < len(a.sent) {
			return Delta{}, errRetracted()
		}
		a.nextStep()
	case flow.EventReasoning:
		if a.reasoned = true; !a.retracted {
			return Delta{Reasoning: event.Text}, nil
		}
	case flow.EventDelta:
		return a.write(event.Text)
	default:
	}
	return Delta{}, nil
}

func (a *Answer) nextStep() { *a = Answer{earlier: cmp.Or(string(a.sent), a.earlier)} }

// end returns whatever part of the run's final text the client lacks.
func (a *Answer) end(finalText string) (Delta, error) {
	if len(a.sent) == 0 && finalText == a.earlier { // the run ended in its tool calls
		return Delta{}, nil
	}
	if !strings.HasPrefix(finalText, string(a.sent)) {
		return Delta{}, errRetracted()
	}
	a.standing = 0
	return a.write(finalText)
}

func (a *Answer) write(text string) (Delta, error) {
	doubted := a.sent[a.standing:]
	overlap := min(len(text), len(doubted))
	if text[:overlap] != string(doubted[:overlap]) {
		return Delta{}, errRetracted()
	}
	fresh, first := text[overlap:], len(a.sent) == 0
	a.sent, a.standing = append(a.sent, fresh...), a.standing+len(text)
	if first && a.earlier != "" && fresh != "" {
		fresh = "\n\n" + fresh
	}
	return Delta{Content: fresh}, nil
}
