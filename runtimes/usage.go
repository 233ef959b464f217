package runtimes

// Usage counts tokens. Input excludes the two cache parts; Reasoning is a part of Output.
type Usage struct {
	Input         int `json:"input"`
	Output        int `json:"output"`
	CacheRead     int `json:"cache_read"`
	CacheCreation int `json:"cache_creation"`
	Reasoning     int `json:"reasoning"`
}

// Prompt returns the size of the prompt, cached or not.
func (u Usage) Prompt() int { return u.Input + u.CacheRead + u.CacheCreation }

// Total returns every token read or written.
func (u Usage) Total() int { return u.Prompt() + u.Output }

// Plus returns the sum of two counts.
func (u Usage) Plus(v Usage) Usage {
	return Usage{
		Input:         u.Input + v.Input,
		Output:        u.Output + v.Output,
		CacheRead:     u.CacheRead + v.CacheRead,
		CacheCreation: u.CacheCreation + v.CacheCreation,
		Reasoning:     u.Reasoning + v.Reasoning,
	}
}
