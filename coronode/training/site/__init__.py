"""A site's own labelled scans. Only this part of training needs SimpleITK and pydicom."""
