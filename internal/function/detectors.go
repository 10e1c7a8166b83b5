package function

import (
	"fmt"
	"strings"

	"tidemark/internal/function/anomaly"
	"tidemark/internal/value"
)

var anomalyFamily = family{
	title: "Anomaly detection",
	preface: "Both take `OVER ([PARTITION BY key] LIMIT DURATION(unit, n) [WHEN condition])` and give a record " +
		"`{IsAnomaly, Score}`. See [anomalies.md](anomalies.md).",
	functions: []*Function{
		{Name: "AnomalyDetection_SpikeAndDip", Parameters: "(x, confidence, historySize, mode) OVER (...)", MinArgs: 4, MaxArgs: 4, Returns: value.KindRecord,
			Help: "Flags single values far from the recent ones. mode is `'spikes'`, `'dips'` or `'spikesanddips'`.", detector: detecting(spikeAndDip)},
		{Name: "AnomalyDetection_ChangePoint", Parameters: "(x, confidence, historySize) OVER (...)", MinArgs: 3, MaxArgs: 3, Returns: value.KindRecord,
			Help: "Flags lasting changes of level or trend.", detector: detecting(changePoint)},
	},
}

const maxHistorySize = 100_000

func detecting(choose func(call Call, confidence float64) (anomaly.Method, error)) func(Call) (func() Detector, error) {
	return func(call Call) (func() Detector, error) {
		confidence, err := constantUpTo(call.Args[1], "the confidence", 100)
		if err != nil {
			return nil, err
		}
		historySize, err := constantUpTo(call.Args[2], "the history size", maxHistorySize)
		if err != nil {
			return nil, err
		}
		method, err := choose(call, confidence)
		if err != nil {
			return nil, err
		}
		newModel := anomaly.NewModels(method, int(historySize))
		return func() Detector { return newModel() }, nil
	}
}

func constantUpTo(arg Arg, what string, highest float64) (float64, error) {
	v, err := constant(arg, what, AsFloat)
	if err == nil && (v.Float() < 1 || v.Float() > highest) {
		err = fmt.Errorf("%s must lie from 1 to %.0f, not %s", what, highest, arg.Value)
	}
	return v.Float(), err
}

func spikeAndDip(call Call, confidence float64) (anomaly.Method, error) {
	mode, err := constant(call.Args[3], "the mode", asText)
	if err != nil {
		return nil, err
	}
	switch name := strings.ToLower(mode.Text()); name {
	case "spikes", "dips", "spikesanddips":
		return anomaly.SpikeAndDip{Confidence: confidence, Spikes: name != "dips", Dips: name != "spikes"}, nil
	default:
		return nil, fmt.Errorf("the mode must be 'spikes', 'dips' or 'spikesanddips', not %s", mode)
	}
}

func changePoint(_ Call, confidence float64) (anomaly.Method, error) {
	return anomaly.ChangePoint{Confidence: confidence}, nil
}
