package flow

// A File is put into a run's workspace before the run starts.
type File struct {
	Path string `json:"path"`
	Data []byte `json:"data,omitempty"`
	// Ref names an upload, in place of Data.
	Ref string `json:"ref,omitempty"`
}

func validateFiles(files []File) error {
	if len(files) > 0 {
		return Errorf(CodeInvalidRequest, "files is not supported by this version")
	}
	return nil
}

// A Capability is one line of a sandbox's ledger.
type Capability struct{}
