package openai

import "github.com/flowfleet/flowfleet/flow"

// A ModelList is the reply of /v1/models.
type ModelList struct {
	Object string  `json:"object"`
	Data   []Model `json:"data"`
}

// A Model is something that a request's model can name.
type Model struct {
	ID      string `json:"id"`
	Object  string `json:"object"`
	Created int64  `json:"created"`
	OwnedBy string `json:"owned_by"`
}

// Models lists a tenant's agents, flows and direct models.
func Models(dir *flow.Directory) ModelList {
	list := ModelList{Object: "list"}
	add := func(id string) { list.Data = append(list.Data, Model{ID: id, Object: "model", OwnedBy: "flowfleet"}) }
	for _, agent := range dir.Agents {
		add(agentPrefix + agent.ID)
	}
	for _, id := range dir.Flows {
		add(flowPrefix + id)
	}
	for _, model := range dir.Models {
		add(model)
	}
	return list
}
