package flow

import (
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// EventOutcome is an event's outcome field, which on the wire is a word for a model call and an
// object for a run.
type EventOutcome struct {
	Call CallOutcome
	Run  *Outcome
}

// MarshalJSONTo writes whichever of the two is set.
func (o EventOutcome) MarshalJSONTo(enc *jsontext.Encoder) error {
	if o.Run != nil {
		return json.MarshalEncode(enc, o.Run)
	}
	return enc.WriteToken(jsontext.String(string(o.Call)))
}

// UnmarshalJSONFrom reads either form.
func (o *EventOutcome) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	if dec.PeekKind() == '"' {
		return json.UnmarshalDecode(dec, &o.Call)
	}
	return json.UnmarshalDecode(dec, &o.Run)
}
