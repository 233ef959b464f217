package gate

import (
	"slices"

	"github.com/flowfleet/flowfleet/runtimes"
)

const imageNotice = "[An image is omitted here, because this model reads only text. It has not been inspected. " +
	"The original is kept. Do not guess what it shows; use a tool that can describe it, or say that you cannot see it.]"

// withoutToolImages returns what a model that cannot see is shown, and how many images that leaves
// out. The conversation itself stays as it is, for a model that can.
func withoutToolImages(messages []runtimes.Message) (view []runtimes.Message, omitted int) {
	view = messages
	for i := range messages {
		images := messages[i].Content.Images()
		if images == 0 || messages[i].Role != runtimes.RoleTool {
			continue
		}
		if omitted == 0 {
			view = slices.Clone(messages)
		}
		omitted += images
		view[i].Content = slices.Clone(messages[i].Content)
		for j, part := range view[i].Content {
			if part.Type == runtimes.PartImage {
				view[i].Content[j] = runtimes.Part{Type: runtimes.PartText, Text: imageNotice}
			}
		}
	}
	return view, omitted
}
