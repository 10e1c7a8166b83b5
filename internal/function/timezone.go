package function

import (
	"fmt"
	"time"

	"tidemark/internal/value"
)

func loadZone(name string) (*time.Location, error) {
	zone, err := value.LoadZone(name)
	if err != nil {
		return nil, needed("the IANA name of a time zone, such as Europe/Berlin or America/Los_Angeles", value.Text(name))
	}
	return zone, nil
}

func bindAtTimeZone(call Call) (Scalar, error) {
	zones, err := compiledArg(call.Args[1], 64<<10, loadZone)
	return strict(func(args []value.Value) (value.Value, error) {
		zone, err := zones(args[1].Text())
		if err != nil {
			return value.Null, err
		}
		wall := args[0].Datetime().Wall(zone)
		if !wall.Valid() {
			return value.Null, fmt.Errorf("%s is outside the years 1 to 9999 in %s", Describe(args[0]), zone)
		}
		return value.Datetime(wall), nil
	}, asDatetime, asText), err
}
