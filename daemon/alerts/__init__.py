"""Episodes as an analyst reads them: EVE events, the table, and the store behind `explain`."""
