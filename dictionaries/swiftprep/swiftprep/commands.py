"""The commands of the stand-alone script."""

from swiftprep.daily import convert_zip, dailyswift, process_queue, process_zip, queue_zips, run_batch_step, unpack_zip
from swiftprep.listings import (
    list_loaded,
    list_never_loaded,
    list_zips,
    missing_columns,
    queue_sizes,
    scan_headers,
    show_log,
)
from swiftprep.starter import write_settings

# Turn a daily zip of CSV files into reporting tables. With no command, run dailyswift.
SWIFTPREP_COMMANDS = {
    None: dailyswift,
    "dailyswift": dailyswift,
    "write_settings": write_settings,
    "process_zip": process_zip,
    "unpack_zip": unpack_zip,
    "convert_zip": convert_zip,
    "queue_zips": queue_zips,
    "queue_sizes": queue_sizes,
    "process_queue": process_queue,
    "list_zips": list_zips,
    "list_loaded": list_loaded,
    "list_never_loaded": list_never_loaded,
    "show_log": show_log,
    "scan_headers": scan_headers,
    "missing_columns": missing_columns,
    "run_batch_step": run_batch_step,
}
