package main

import (
	"fmt"
	"math"
	"strings"
)

// writeSideFiles writes the schemas and the reference data that jobs name.
func (l *lab) writeSideFiles() error {
	for name, text := range map[string]string{
		"reading.avsc": avroSchema(), "reading.proto": protobufSchema(), "devices.csv": devicesCSV(l.runs), "fences.json": fencesJSON(),
	} {
		if _, err := l.write(name, text); err != nil {
			return err
		}
	}
	return nil
}

// devicesCSV gives each device a threshold that about one reading in forty passes.
func devicesCSV(runs int) string {
	var csv strings.Builder
	csv.WriteString("deviceId,owner,threshold\n")
	for device := range fleet.keys {
		fmt.Fprintf(&csv, "%s,owner-%d,%d\n", event{device: device}.appendDevice(nil), device%50, 95+device%5)
	}
	for mark := range runs + 1 {
		for partition := range fleet.partitions {
			fmt.Fprintf(&csv, "%s,bench,100\n", markName(mark, partition))
		}
	}
	return csv.String()
}

// fencesJSON spreads polygons that do not overlap over the devices' area. The first is centred on the marks.
func fencesJSON() string {
	const side, corners, spacing, radius = 10, 16, 0.2, 0.085
	var fences []string
	for n := range side * side {
		var ring []string
		for corner := range corners + 1 {
			sin, cos := math.Sincos(2 * math.Pi * float64(corner%corners) / corners)
			ring = append(ring, fmt.Sprintf("[%f,%f]", 4.25+float64(n%side)*spacing+radius*cos, 50.25+float64(n/side)*spacing+radius*sin))
		}
		fences = append(fences, fmt.Sprintf(`{"name":"fence-%d","area":{"type":"Polygon","coordinates":[[%s]]}}`, n, strings.Join(ring, ",")))
	}
	return "[" + strings.Join(fences, ",\n") + "]"
}
