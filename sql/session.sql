-- Results must not depend on the machine's time zone, and a query must not download code or read Python variables.
SET SESSION TimeZone = 'UTC';
SET SESSION enable_progress_bar = false;
SET autoinstall_known_extensions = false;
SET SESSION python_enable_replacements = false;
-- Without this a UUID reaches Arrow as text and a HUGEINT as a decimal.
SET SESSION arrow_lossless_conversion = true;
