/** The standalone page, which build-page.mjs writes. */
declare const template: string;
export default template;
