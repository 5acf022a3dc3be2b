"""From a table to what training needs: label and group codes, splits and vectors."""
