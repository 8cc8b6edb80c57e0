package record

import "github.com/x/jobkit/internal/model"

// EncodeNote returns an entry for the inbox.
func EncodeNote(n *model.Note) string {
	e := encoder{record: make([]byte, 0, 64+80*len(n.Reports))}
	e.byte(byte(n.Kind))
	e.text(n.Subject)
	e.count(len(n.Reports))
	for i := range n.Reports {
		e.text(n.Reports[i].Ticket)
		e.nested(func() { e.report(&n.Reports[i]) })
	}
	switch n.Kind {
	case model.NoteDelayed:
		e.int(n.At)
		e.count(n.Ended)
	case model.NoteStepEnded, model.NoteRetryStep, model.NoteCancelStep, model.NoteHoldStep:
		e.byte(byte(n.Step.State))
		e.count(n.Step.Retries)
		e.text(n.Step.Pipeline)
		e.text(n.Step.Name)
		e.text(n.Step.Run)
		e.text(n.Step.Reason)
	}
	if carriesHolds(n.Kind) {
		e.count(n.Step.Holds)
	}
	return e.take()
}

// DecodeNote returns the zero Note for one that is unreadable, and only the Kind of one that this release does not know.
func DecodeNote(record string) model.Note {
	d := decoder{rest: record}
	n := model.Note{Kind: model.NoteKind(d.byte())}
	if !n.Kind.Known() {
		return n
	}
	n.Subject = d.text()
	n.Reports = make([]model.Report, d.length())
	for i := range n.Reports {
		report, ok := DecodeReport(d.text(), d.text())
		d.require(ok)
		n.Reports[i] = report
	}
	switch n.Kind {
	case model.NoteDelayed:
		n.At, n.Ended = d.int(), d.count()
	case model.NoteStepEnded, model.NoteRetryStep, model.NoteCancelStep, model.NoteHoldStep:
		n.Step = model.StepNews{State: model.State(d.byte()), Retries: d.count(), Pipeline: d.text(), Name: d.text(), Run: d.text(), Reason: d.text()}
		d.require(n.Kind != model.NoteStepEnded || n.Step.State.Final())
	}
	if carriesHolds(n.Kind) {
		n.Step.Holds = d.count()
	}
	if d.bad {
		return model.Note{}
	}
	return n
}

func carriesHolds(k model.NoteKind) bool { return k == model.NoteRetryStep || k == model.NoteHoldStep }
