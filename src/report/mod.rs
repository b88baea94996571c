//! Results as text, HTML and the formats that CI systems read.
