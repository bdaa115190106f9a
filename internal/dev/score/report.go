package main

import (
	"encoding/json"
	"io/fs"
)

// report is the part of leakhunt's JSON that is judged. It is declared here so
// that a change to the published schema shows as a lost score.
type report struct {
	Verdict  string
	Suspects []suspect
	// text is the same report as the terminal shows it.
	text string
	// json is the whole of the JSON, and status is leakhunt's exit status.
	json   []byte
	status int
	// capture has the snapshots. It is nil after a failure.
	capture fs.FS
	// why explains a verdict of "error".
	why string
}

type suspect struct {
	Kind, Confidence, Holder, Outlook string

	Sites   []callSite
	AddedBy []callSite `json:"added_by"`
	// Removers is empty if the program has none, and nil if that is not known.
	Removers []frame
	Module   struct {
		Path string
		Main bool
	}
}

type callSite struct{ Stack []frame }

type frame struct {
	Function, File string
	Line           int
}

func parseReport(data []byte, text string) report {
	rep := report{json: data, text: text}
	if err := json.Unmarshal(data, &rep); err != nil {
		return failure(err.Error())
	}
	return rep
}

func (r report) failed() bool { return r.Verdict == "error" }

func (r report) first() suspect {
	if len(r.Suspects) == 0 {
		return suspect{}
	}
	return r.Suspects[0]
}

// maxReasonBytes keeps the end of an error, where its cause is, to a line or two.
const maxReasonBytes = 200

// failure stands for the report of a run that gave none.
func failure(why string) report {
	return report{Verdict: "error", why: why[max(0, len(why)-maxReasonBytes):]}
}
